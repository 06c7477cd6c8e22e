_target_: kernstop.study.generators.models.draw_confounded_design
label: steep log z, x almost collinear
case: collinear_log
