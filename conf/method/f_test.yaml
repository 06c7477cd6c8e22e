f_test:
  _target_: kernstop.study.statistics.orthogonal_series.FTest
  label: Polynomial F test
  degree: 5
  calibration: reference
