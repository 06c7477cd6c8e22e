order_selection:
  _target_: kernstop.study.statistics.orthogonal_series.OrderSelection
  label: Order selection
  max_order: 50
  criterion: mallows
  scale: rank
  calibration: reference
