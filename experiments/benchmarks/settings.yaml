defaults: [shared, _self_]

# `panel` and `mgcv_panels` time nothing, and run only when named.
parts: [library, models, large, study, interfaces, bands, competitors]
budget: 0.2  # seconds to spend on repeating a quick call
rounds: 3  # of interleaved timings, in `library`, `models` and `competitors`
repeats: 3  # of a whole process
rows: 1000000  # the total over a case's 3 to 100 data sets

library:
  n: [50, 150, 300, 500, 501, 700, 3000, 10000, 100000, 1000000]
  tests: [kernstop, mgcv gam, mgcv bam, pyGAM, binsreg, hyppo Dcorr]
  largest_n: {mgcv gam: 100000, pyGAM: 100000, hyppo Dcorr: 700}
models:
  names: [logistic, poisson, check, logistic_check, covariates, logistic_covariates, curve, series, driven_series]
  least_n_for_pairs: {check: 500, logistic_check: 100000}  # gam would take minutes on the latter
  # mgcv's fitter, and the n at which it is the peer
  series: {gamm: 200, bam: 100000}
  others: {gam: 500, bam: 100000}
large:
  n: 1000000
  tests: [kernstop, mgcv bam, pyGAM, binsreg]
  largest_n: 10000000
  levels: 100000
study:
  overrides: []
  others: [kernel=sobolev1 replications=4]
interfaces:
  n: 1000  # for cv_ridge
  responses: [2000, 20000]
  rows: {gam: 100, bam: 1000000}
bands:
  n: 200
  replications: 60
competitors:
  n: 1000
  n_resamples: [99, 999]
panel:
  tests: [mgcv gam, pyGAM, kernstop, hyppo Dcorr]
  signals: [linear, paper, cos4, cos12, cos24, bump, step]
  n: 200
  c: 0.25
  replications: 500
mgcv_panels:  # replications
  everyday: 150
  families: 250
