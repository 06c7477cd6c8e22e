zheng:
  _target_: kernstop.study.statistics.smoothing.Zheng
  label: Zheng
  bandwidth: null  # in standard deviations of x; null is the normal reference rule
  calibration: reference
