# @package _global_
# figure2, with the one Gaussian kernel that is fitted to Figures 2 and 3 together.
defaults:
  - figure2
  - override /kernel: gaussian_fitted
  - override /noise: gaussian_fitted

method:
  es_same_step: {max_steps: 50}
  oracle_es: {max_steps: 50}
  cv_ridge: {min_penalty: 0.2}
