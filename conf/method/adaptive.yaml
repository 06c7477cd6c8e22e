adaptive:
  _target_: kernstop.Adaptive
  label: Adaptive
