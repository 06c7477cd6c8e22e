_target_: kernstop.study.generators.models.draw_confounded_design
label: a jump along the sum of four z
case: oblique_jump
