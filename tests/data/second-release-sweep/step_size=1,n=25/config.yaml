experiment: sobolev
kernel: {_target_: kernstop.Sobolev, order: 2}
iteration: {_target_: kernstop.ConstantSteps, label: constant steps}
signal: {_target_: kernstop.study.generators.paper_signal, label: the paper's signal}
noise: {_target_: kernstop.study.generators.gaussian_noise, label: normal noise}
x: {_target_: kernstop.study.generators.uniform_x, label: uniform x}
covariates: {_target_: kernstop.study.generators.no_covariates, label: no covariates}
response: {_target_: kernstop.study.responses.additive, label: additive noise}
method:
  theory_es: {_target_: kernstop.TheoryES, label: 'ES, rule 3.1'}
n: [25]
c: [0.0, 1.0]
replications: 3
seed: 0
level: 0.05
strict_level: 0.01
step_size: 1.0
calibration: normal
n_resamples: 99
null_model: zero
sigma: 1.0
scale: none
serial: false
family: gaussian
adjustment: linear
scenarios: []
x_axis: null
math_labels: false
solve: null
target_power: 0.8
time_limit: null
n_jobs: 1
backend: {dask: false, address: null, timeout: 5.0}
out: released-sweep/step_size=1,n=25
replay: null
