# @package _global_
# The paper's scenario of `competitors`, with more strengths and replications.
defaults:
  - override /method:
      [adaptive, es, f_test, zheng, hardle_mammen, stute, order_selection, glrt, rlrt, envelope]

n: [200]
c: [0, 1, 1.5, 2]
replications: 2000
calibration: resample
n_resamples: 199
reference: adaptive
