_target_: kernstop.Nesterov
label: Nesterov
