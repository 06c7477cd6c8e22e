# @package _global_
# figure3_sobolev, with the settings that the paper leaves unstated fitted to its published points.
defaults:
  - figure3_sobolev
  - override /kernel: sobolev_fitted
  - override /noise: gaussian_fitted

# By the last step, each later frequency is fitted by less than 1%.
kernel: {max_frequency: 18}
