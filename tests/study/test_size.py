"""The size regression checks, all with the default seed.

A test that should have the nominal size gets the public size check. One with a known distortion
gets a margin of three standard errors around its expected range.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, is_within_error

from kernstop import FixedSteps, run_study
from kernstop.cli.run import main
from kernstop.testing import SizeCheckError, assert_size

METHODS = {
    **{name: name for name in ("es_same_step", "es", "oracle_es", "theory_es", "cv_ridge")},
    **{f"fixed_{thirds}_thirds": FixedSteps(gamma=thirds / 3) for thirds in (2, 3, 4)},
}
KERNELS = ["sobolev", "gaussian"]
NOMINAL = (0.05, 0.05)
# Under calibration=normal. A stop that does not depend on y has only the error of the normal
# approximation; a data-driven stop is slightly liberal.
EXPECTED_SIZES = {
    **{name: (0.04, 0.055) for name in METHODS if name.startswith(("oracle", "theory", "fixed"))},
    "es_same_step": (0.05, 0.06),
    "es": (0.05, 0.06),
}


def find_size_violations(summary, expected_ranges):
    """Return the null rates, at each n and pooled over n, outside their expected range."""
    violations = []
    for method, cells in summary[summary["c"] == 0].groupby("method"):
        pooled = (cells["rate"].mean(), cells["replications"].sum())
        for rate, trials in [*zip(cells["rate"], cells["replications"], strict=True), pooled]:
            if not is_within_error(rate, trials, *expected_ranges.get(method, NOMINAL)):
                violations.append((method, rate, trials))
    return violations


def test_size_of_stopping_rules_is_near_nominal():
    """The quick version of `test_size_under_normal_calibration`, at about ±0.017."""
    methods = {name: METHODS[name] for name in METHODS if name not in ("cv_ridge", "theory_es")}
    keys = {"n": 200, "c": 0, "replications": 1500, "n_jobs": 1}
    summary = run_study(experiment="sobolev", method=methods, **keys).summary
    assert summary["replications"].tolist() == [1500] * 6
    assert find_size_violations(summary, EXPECTED_SIZES) == []


@pytest.fixture(scope="module", params=KERNELS)
def normal_study(request):
    results = run_study(experiment=request.param, method=METHODS, n=[200, 1000], replications=2000)
    return request.param, results.summary


@pytest.mark.slow
def test_size_under_normal_calibration(normal_study):
    kernel, summary = normal_study
    ridge_size = {"sobolev": 0.09, "gaussian": 0.065}[kernel]
    expected = EXPECTED_SIZES | {"cv_ridge": (ridge_size, ridge_size)}
    assert find_size_violations(summary, expected) == []
    assert summary.loc[summary["method"] == "cv_ridge", "oversized"].all()


@pytest.mark.slow
def test_size_and_power_match_independent_implementation(normal_study):
    kernel, summary = normal_study
    reference = pd.read_csv(DATA / "reference-rates.csv").query(f"experiment == '{kernel}'")
    merged = summary.merge(reference, on=["method", "n", "c"], suffixes=("", "_reference"))
    rates = merged.filter(regex="^rate").to_numpy()
    trials = merged.filter(like="replic").to_numpy()
    pooled = np.vecdot(rates, trials) / trials.sum(axis=1)
    error = np.sqrt(pooled * (1 - pooled) * (1 / trials).sum(axis=1))
    assert len(merged) == 40
    # 3.7 standard errors leave a 1% chance of a false alarm over the 40 cells.
    assert merged[np.abs(rates[:, 0] - rates[:, 1]) > 3.7 * error].empty


@pytest.mark.parametrize(("kernel", "n"), [("sobolev", 30), ("gaussian", 100)])
@pytest.mark.slow
def test_size_under_resampling(kernel, n):
    keys = {"calibration": "resample", "n_resamples": 39, "n": n, "replications": 1000}
    assert_size(METHODS, two_sided=True, experiment=kernel, n_jobs=-1, **keys)


@pytest.mark.slow
def test_size_under_exact_calibration_with_scaled_noise(tmp_path):
    keys = ["method=theory_es", "calibration=exact", "noise_scale=0.5", "n=30", "c=0", "n_jobs=1"]
    assert main([*keys, "check_size=two_sided", "replications=1000", f"out={tmp_path}"]) == 0


@pytest.mark.slow
def test_power_under_resampling():
    results = run_study(experiment="calibrated", n=1000, c=1.2, replications=40)
    assert results.summary["rate"].min() >= 0.9


@pytest.mark.slow
def test_size_check_detects_miscalibrated_method():
    methods = {
        "fair": lambda x, y, rng: rng.random(),
        "liberal": lambda x, y, rng: 0.7 * rng.random(),
    }
    with pytest.raises(SizeCheckError, match=r"liberal n=.* is too large") as error:
        assert_size(methods, n=[30, 100])
    assert "fair" not in str(error.value)
    summary = error.value.check.results.summary
    assert {method for method, *_ in find_size_violations(summary, {})} == {"liberal"}
