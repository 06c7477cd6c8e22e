hardle_mammen:
  _target_: kernstop.study.statistics.smoothing.HardleMammen
  label: Härdle–Mammen
  bandwidth: null  # in standard deviations of x; null is the normal reference rule
  calibration: wild
  multipliers: mammen
  rescale_residuals: false
