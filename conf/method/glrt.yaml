glrt:
  _target_: kernstop.study.statistics.smoothing.GLRT
  label: GLRT
  bandwidth: null  # in standard deviations of x; null is the normal reference rule
  calibration: reference
