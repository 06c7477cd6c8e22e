# @package _global_
# The classical tests beside ES and adaptive, on the paper's signal and the everyday panel.
defaults:
  - library
  - _self_
  - override /method:
      [adaptive, es, f_test, zheng, hardle_mammen, stute, order_selection, glrt, rlrt, envelope]

n: [200]
c: [0, 2]
replications: 160
n_resamples: 99
reference: adaptive
scenarios:
  # The paper's model: f = 0 under the null, σ is known, and the kernel takes unscaled x.
  - signal: paper
    null_model: zero
    sigma: 1
    scale: none
  # All scenarios share c. With noise_scale 8, c = 2 is the panel's signal-to-noise ratio of 0.25.
  - x: [wide_uniform, normal, skewed]
    signal: [centred_line, centred_square, centred_tanh2, centred_sin3]
    null_model: constant
    noise_scale: 8
  - x: [wide_uniform, normal, skewed]
    signal: [detrended_square, detrended_hinge, detrended_tanh2, detrended_sin3]
    null_model: linear
    noise_scale: 8
