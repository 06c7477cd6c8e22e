# @package _global_
# Size when y depends on covariates z that x also depends on.
defaults:
  - library
  - _self_
  - override /signal: none

n: [200, 2000]
c: [0]
replications: 500
scenarios:
  - x: [z_cosine, z_close, z_skewed, z_step, z_product, z_jump, z_slight_jump, z_waves]
  - x: [z_many_jumps, z_wide_log]
  - x: z_index
    response: bernoulli
  - x: z_log_linear
    response: poisson
    family: poisson
  - x: [z_cosine_clustered, z_close_clustered, z_skewed_clustered, z_step_clustered, z_product_clustered]
    noise: clustered
  - x: z_index_clustered
    response: bernoulli
    noise: clustered
  - x: z_log_linear_clustered
    response: poisson
    family: poisson
    noise: clustered
  - x: [z_oblique_jump, z_collinear_log]
