stute:
  _target_: kernstop.study.statistics.stute.Stute
  label: Stute
  calibration: wild
  multipliers: mammen
  rescale_residuals: false
