# @package _global_
# Size in 50 rows, when x and y share a steep logarithmic effect of a covariate.
defaults:
  - library
  - _self_
  - override /signal: none

n: [50]
c: [0]
replications: 500
scenarios:
  - x: [z_wide_log, z_collinear_log]
