_target_: kernstop.ConstantSteps
label: constant steps
