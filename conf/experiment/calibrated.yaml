# @package _global_
# The paper's study with every method at the same size, so that powers can be compared.
defaults:
  - override /method: [es, oracle_es, cv_ridge, adaptive]

n: [100, 200, 500, 1000]
calibration: resample
