# @package _global_
# Consentino and Claeskens (2010), Table 2, row "Orig" with the cosine basis: the size of the order
# selection test. The first scenario is theirs, and the others change the variance estimate.
# Their y has mean 1, to which a test of a constant null is invariant.
defaults:
  - override /method: [order_selection]
  - override /signal: none
  - override /x: even
  - _self_

method:
  order_selection:
    max_order: 15
    scale: range
n: [30, 50]
c: [0]
replications: 10000
null_model: constant
scenarios:
  - sigma: null
    method.order_selection.criterion: [likelihood_ratio, mallows]
  - sigma: 1
