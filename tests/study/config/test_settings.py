import numpy as np
import pytest
import yaml
from helpers import run_tiny_study

from kernstop import ES, Study, load
from kernstop.study.api import make_study
from kernstop.study.config.compose import Composer

BOOTSTRAP_GRID = [{"method.es.bootstraps": [5, 20]}]


def draw_half_noise(x, rng):
    return 0.5 * rng.standard_normal(len(x))


def draw_laplace_noise(x, rng, scale=0.5**0.5):
    return rng.laplace(scale=scale, size=len(x))


def get_sigmas(study):
    return [settings["sigma"] for _, settings in study.iterate_scenarios()]


def test_scenarios_vary_a_method_parameter():
    study = Study(method=["es", "cv_ridge"], scenarios=BOOTSTRAP_GRID)
    name = "method.es.bootstraps=5"
    methods = study.get_methods(name)
    assert methods["es"].arguments["bootstraps"] == 5
    assert methods["cv_ridge"] is study.method["cv_ridge"]
    assert study.get_swept_values()[name] == {"method.es.bootstraps": 5}


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"noise_scale": [0.5, 2]}, ["noise scale 0.5", "noise scale 2"]),
        ({"sigma": ["auto", None, 2]}, ["σ known", "σ estimated", "assumed σ = 2"]),
        ({"step_size": 1, "kernel.bandwidth": 0.1}, ["step size 1; kernel bandwidth = 0.1"]),
        ({"method.f_test.degree": 3}, ["Polynomial F test, degree = 3"]),
    ],
)
def test_scenario_labels_are_words(grid, expected):
    study = Study(method="f_test", kernel="gaussian", scenarios=[grid])
    assert list(study.get_scenario_labels().values()) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "cv_ridge", "scenarios": BOOTSTRAP_GRID}, "bootstraps: .* one of cv_ridge"),
        ({"method": ES(), "scenarios": BOOTSTRAP_GRID}, "es is a Python object"),
        ({"scenarios": [{"method.es.label": ["A"]}]}, "method.es.label: .* one label .*; got 'A'"),
        ({"scenarios": [{"method.es.bootstraps": [5, "5"]}]}, "distinct names.*: 5} and .*'5'}"),
        ({"scenarios": [{"method.es": [1]}]}, "write method.NAME.KEY"),
        ({"scenarios": [{"method.es.folds": [1]}]}, "method.es.folds: method es has no folds"),
        ({"scenarios": [{"method.es.bootstraps": []}]}, "at least one value"),
        ({"scenarios": BOOTSTRAP_GRID, "method.es.bootstraps": 7}, "every scenario sets it"),
        ({"noise_scale": 0}, "noise_scale must be .*; got 0"),
        ({"noise_scale": 2, "response": "poisson"}, "noise_scale must be 1 .*poisson.*; got 2"),
        ({"+noise.scale": -1}, "noise: scale must be .*; got -1"),
        ({"sigma": "noise"}, "sigma must be .*; got 'noise'"),
        ({"reference": "adaptive"}, "reference must be one of .*; got 'adaptive'"),
        *(({"shard": shard}, "shard must be i/k") for shard in ("0/2", "3/2", "1", "1/2/3", 0.5)),
    ],
)
def test_invalid_setting_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        run_tiny_study(**keys)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [1]),
        ({"noise": "t3", "noise_scale": 0.5}, [0.5]),
        ({"noise_scale": 0.5, "+noise.scale": 3}, [1.5]),
        ({"noise_scale": 0.5, "sigma": None}, [None]),
        ({"scenarios": [{"noise_scale": [0.5, 2]}]}, [0.5, 2]),
        ({"noise": "gaussian_fitted", "scenarios": [{"noise.scale": [0.5, 2]}]}, [0.5, 2]),
        ({"noise": {"_target_": f"{__name__}.draw_laplace_noise", "scale": 0.707}}, [1]),
        ({"noise": draw_half_noise, "sigma": 0.5}, [0.5]),
        ({"response": "bernoulli", "family": "binomial"}, [1]),
    ],
)
def test_sigma_follows_the_declared_scale(keys, expected):
    study = make_study(Study(), **keys)
    assert get_sigmas(study) == expected
    assert study.describe_sigma_mismatches() == {}


@pytest.mark.parametrize("noise", ["gaussian", "clustered", draw_laplace_noise])
def test_scaling_noise_and_signal_together_leaves_pvalues_unchanged(noise):
    keys = {"method": "es", "noise": noise, "n": 30, "replications": 4}
    if noise == "clustered":
        keys["experiment"], keys["method"] = "library", "adaptive"
    expected = run_tiny_study(c=[0, 4], **keys).replications["pvalue"]
    scaled = run_tiny_study(c=[0, 1], noise_scale=0.25, **keys).replications["pvalue"]
    np.testing.assert_allclose(scaled, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"noise_scale": 0.5, "sigma": 1}, "sigma = 1, but the noise has standard deviation 0.5."),
        ({"noise": draw_half_noise}, "deviation about 0.5"),
        ({"noise": draw_half_noise, "noise_scale": 3}, "sigma = 3, but"),
        ({"noise": "unequal"}, "deviation about 1.0"),  # E(0.2 + 2x²)² = 1.052²
        ({"response": "bernoulli"}, "discrete response"),
    ],
)
def test_sigma_mismatch_is_described(keys, expected):
    assert expected in Study(**keys).describe_sigma_mismatches()[""]


def test_only_mismatched_scenarios_are_described():
    study = Study(sigma=1, scenarios=[{"noise_scale": [1, 2]}])
    assert list(study.describe_sigma_mismatches()) == ["noise_scale=2.0"]


@pytest.mark.parametrize(("sigma", "expected"), [(1.0, 1), ("auto", 0.5)])
def test_recorded_sigma_is_kept(sigma, expected, tmp_path):
    config = Study().to_config() | {"sigma": sigma, "sigma_mismatch": {}}
    for key in ("noise_scale", "check_size", "size_tolerance", "shard", "reference"):
        del config[key]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    study = Composer(recorded_config=tmp_path / "config.yaml").compose(["noise_scale=0.5"])
    assert get_sigmas(study) == [expected]
    assert bool(study.describe_sigma_mismatches()) == (sigma == 1)


@pytest.mark.slow
def test_run_with_text_in_a_swept_column_opens(tmp_path):
    grid = {"sigma": ["auto", 2], "noise": ["gaussian", "t3"]}
    run_tiny_study(tmp_path, method="theory_es", n=20, c=0, scenarios=[grid])
    summary = load(tmp_path).summary
    assert summary["noise"].tolist() == ["gaussian", "t3"] * 2
    assert summary["sigma"][0] == "auto"
