"""Both sides of each switch between code paths agree on the same data.

Each switch is forced to either side by moving its threshold. The data have a size at which the
switch really happens, unless a comment says otherwise. A new switch joins with one entry in
`SWITCHES`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

from kernstop import kernel_test

RESPONSE_COUNT = 16
NEVER = 10**9
# p-values are compared as normal scores, within the range in which they decide anything.
PVALUE_RANGE = (0.005, 0.5)
# In that range, the Monte Carlo error of a score from at most 999 resamples is up to about 0.16, so
# that of a difference is 0.22, and that of the mean of RESPONSE_COUNT differences 0.055.
MAX_RMS_DIFFERENCE = 0.33
MAX_MEAN_DIFFERENCE = 0.17


class Switch(NamedTuple):
    target: str  # the threshold, under kernstop.inference
    sides: tuple  # a value of it that forces each path
    row_count: int
    design: Mapping = frozendict()  # the keywords of `generate_arguments`
    options: Mapping = frozendict()  # further arguments of `kernel_test`


SWITCHES = {
    "gaussian_limit": Switch("choices.MAX_WILD_BOOTSTRAP_UNITS", (NEVER, 0), 500),
    "gaussian_limit_clusters": Switch(
        "choices.MAX_WILD_BOOTSTRAP_UNITS", (NEVER, 0), 1000, {"cluster_count": 500}
    ),
    "binary_permutations": Switch(
        "choices.MAX_WILD_BOOTSTRAP_UNITS", (NEVER, 0), 500, {"family": "binomial"}
    ),
    "binned_splines": Switch("choices.MAX_UNBINNED_ROWS", (NEVER, 0), 5000, {"covariate": "z"}),
    # A quarter of the real size, where flipping every row is slow. The batch count is the same.
    "batched_signs": Switch(
        "choices.MAX_UNBATCHED_ROWS", (NEVER, 0), 5000, options={"method": "theory_es"}
    ),
    "cluster_jackknife": Switch(
        "calibration.wild_bootstrap._MAX_JACKKNIFE_CLUSTERS",
        (NEVER, 0),
        300,
        {"cluster_count": 50},
        {"null": "linear"},
    ),
    "diagonal_terms": Switch("units.MAX_UNITS_FOR_DIAGONAL_TERMS", (NEVER, 0), 2000),
    "skewness_bound": Switch(
        "calibration.resampling.MAX_SKEW_ROWS", (NEVER, 0), 5000, {"is_skewed": True}
    ),
    "binned_features": Switch("kernel.features._MAX_UNBINNED_ROWS_PER_FEATURE", (NEVER, 0), 472),
    "absorbed_fixed_effects": Switch(
        "null.fixed_effects.MAX_INDICATOR_LEVELS", (NEVER, 1), 400, {"covariate": "factor"}
    ),
    "absorbed_clusters": Switch(
        "null.fixed_effects.MAX_INDICATOR_LEVELS",
        (NEVER, 1),
        400,
        {"covariate": "factor", "cluster_count": 100},
    ),
    "block_features": Switch(
        "linalg.block_matrix._MAX_DENSE_ELEMENTS", (NEVER, 0), 4000, {"column_count": 2}
    ),
    "family_test": Switch(
        "choices.MIN_EVENTS_FOR_SANDWICH",
        (NEVER, 1e-9),
        200,
        {"family": "poisson", "expected_count": 50},
        {"null": "zero", "offset": np.full(200, np.log(50 / 200))},
    ),
    "long_series": Switch(
        "noise.timeseries.long_series.MIN_BLOCKS", (NEVER, 200), 410, {"rho": 0.5}
    ),
}
SLOW_SWITCHES = {"gaussian_limit_clusters", "batched_signs", "absorbed_clusters", "block_features"}
FIXED_EFFECT_COUNT = 100


def generate_arguments(
    row_count,
    column_count=1,
    family="gaussian",
    cluster_count=None,
    covariate=None,
    rho=None,
    is_skewed=False,
    expected_count=None,
):
    """Return the arguments of `kernel_test`, with an effect that gives p-values around 0.05."""
    rng = np.random.default_rng(0)
    shape = (row_count, RESPONSE_COUNT)
    x, z = rng.random((2, row_count))
    arguments = {"x": np.column_stack([x, z][:column_count]), "family": family}
    effect = 3 * np.cos(2 * np.pi * x)[:, None]
    noise = rng.exponential(size=shape) if is_skewed else rng.normal(size=shape)
    if cluster_count:
        arguments["groups"] = groups = np.arange(row_count) % cluster_count
        noise += rng.normal(0, 0.5, shape)[groups]
    if covariate == "z":
        arguments["covariates"] = z + x / 2
        noise += np.sin(3 * arguments["covariates"])[:, None]
    if covariate == "factor":
        levels = np.arange(row_count) % FIXED_EFFECT_COUNT
        arguments["covariates"] = levels.astype(str)
        noise += rng.normal(size=shape)[levels]
    if rho:
        arguments["time"] = np.arange(row_count)
        noise = lfilter([1], [1, -rho], noise, axis=0)
    if family == "binomial":
        return arguments | {"y": rng.random(shape) < expit(2 * effect / row_count**0.5)}
    if family == "poisson":
        mean = expected_count / row_count * np.exp(effect / expected_count**0.5)
        return arguments | {"y": rng.poisson(mean, shape)}
    return arguments | {"y": effect / row_count**0.5 + noise}


def assert_pvalues_agree(first, second):
    scores = stats.norm.isf(np.clip([first, second], *PVALUE_RANGE))
    is_informative = (scores[0] > scores.min()) & (scores[0] < stats.norm.isf(PVALUE_RANGE[0]))
    assert is_informative.sum() >= RESPONSE_COUNT / 3
    differences = scores[1] - scores[0]
    assert abs(differences.mean()) <= MAX_MEAN_DIFFERENCE
    assert np.sqrt(np.mean(differences**2)) <= MAX_RMS_DIFFERENCE


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_SWITCHES)) for name in SWITCHES],
)
def test_both_sides_of_switch_agree(name, monkeypatch):
    switch = SWITCHES[name]
    arguments = generate_arguments(switch.row_count, **switch.design) | dict(switch.options)
    tables, curves = [], []
    for value in switch.sides:
        monkeypatch.setattr(f"kernstop.inference.{switch.target}", value)
        tables.append(kernel_test(**arguments, rng=0))
        curves.append(tables[-1][0].curve("x[0]"))
    # Two paths differ at least by rounding error, so equal results mean that one path ran twice.
    assert any(
        not np.array_equal(getattr(tables[0], field), getattr(tables[1], field))
        for field in ("pvalue", "fitted")
    )
    assert_pvalues_agree(tables[0].pvalue, tables[1].pvalue)
    half_widths = (curves[0]["high"] - curves[0]["low"]) / 2
    for column in ("fit", "low", "high"):
        np.testing.assert_array_less(abs(curves[1][column] - curves[0][column]), half_widths / 4)


def test_enumerated_signs_agree_with_random_signs():
    arguments = generate_arguments(220, cluster_count=11)
    enumerated, sampled = (kernel_test(**arguments, n_resamples=k, rng=0) for k in (1023, 1022))
    assert "all 1,024 patterns" in enumerated[0].calibration
    assert "patterns" not in sampled[0].calibration
    assert_pvalues_agree(enumerated.pvalue, sampled.pvalue)
