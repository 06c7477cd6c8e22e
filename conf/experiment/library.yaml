# @package _global_
# The defaults of kernel_test, on which other experiments build.
defaults:
  - override /method: [adaptive]

calibration: resample
n_resamples: 999
null_model: constant
sigma: null
scale: rank
serial: auto
family: auto
adjustment: smooth
