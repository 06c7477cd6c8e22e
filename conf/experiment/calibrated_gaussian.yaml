# @package _global_
defaults:
  - gaussian
  - calibrated
