# @package _global_
# figure4, with the settings that the paper leaves unstated fitted to its published points.
defaults:
  - figure4
  - override /kernel: sobolev_fitted
  - override /noise: gaussian_fitted

# As many columns as the default kernel has.
kernel: {max_frequency: 30}
