envelope:
  _target_: kernstop.study.statistics.envelope.Envelope
  label: Power envelope
  calibration: reference
