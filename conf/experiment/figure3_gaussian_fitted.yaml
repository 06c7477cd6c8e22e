# @package _global_
# figure3_gaussian, with the settings that the paper leaves unstated fitted to its published points.
defaults:
  - figure3_gaussian
  - override /kernel: gaussian_fitted
  - override /noise: gaussian_fitted
