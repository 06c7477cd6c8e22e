# @package _global_
# figure2, with the settings that the paper leaves unstated fitted to Figure 2b's oracle and CV.
defaults:
  - figure2
  - override /noise: gaussian_fitted

kernel: {bandwidth: 0.5, scale: 0.14}
method:
  es_same_step: {max_steps: 10000}
  oracle_es: {max_steps: 10000}
  cv_ridge: {min_penalty: 0.0002}
