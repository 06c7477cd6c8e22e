rlrt:
  _target_: kernstop.study.statistics.rlrt.RLRT
  label: RLRT
  knots: 20
  calibration: gaussian
