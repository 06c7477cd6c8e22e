_target_: kernstop.VaryingSteps
label: decaying steps
decay: 0.25
