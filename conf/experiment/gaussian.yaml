# @package _global_
# The same study with exponentially decaying eigenvalues. The settings are this project's.
defaults:
  - override /kernel: gaussian
  - override /signal: cosine

c: [0, 0.15, 0.3, 0.5, 1]
