import numpy as np
import pandas as pd
import pytest
from helpers import run_tiny_study
from scipy.special import ndtr, ndtri

from kernstop.study.results.planning import compute_adjusted_power


def test_tables_agree_with_replications():
    results = run_tiny_study(level=0.3)
    rows = results.replications.assign(rejected=lambda frame: frame["pvalue"] <= 0.3)
    summary = results.summary.set_index(["method", "n", "c"]).sort_index()
    expected = rows.groupby(["method", "n", "c"])["rejected"].mean()
    np.testing.assert_allclose(summary["rate"], expected)
    rejected = rows.pivot(index=["n", "c", "replication"], columns="method", values="rejected")
    for pair in results.differences.itertuples():
        differences = (rejected[pair.method].astype(int) - rejected[pair.versus]).loc[
            pair.n, pair.c
        ]
        assert (pair.difference, pair.se) == pytest.approx((differences.mean(), differences.sem()))
    assert (results.timing["seconds"] > 0).sum() == 8


def test_planning_tables_match_closed_form_of_oversized_z_test():
    def run_oversized_z_test(x, y, rng):
        return ndtr(-y.sum() / np.sqrt(len(y))) / 2

    keys = {"signal": np.ones_like, "n": 25, "c": [0, 0.3, 0.4, 0.5, 0.6], "replications": 400}
    results = run_tiny_study(method=run_oversized_z_test, **keys)
    adjusted = results.adjusted_power()
    expected_power = ndtr(5 * adjusted["c"] - ndtri(0.95))
    assert (abs(adjusted["rate"] - expected_power) < 3 * adjusted["se"]).all()
    solution = results.reaching("c").iloc[0]
    expected_c = (ndtri(0.9) + ndtri(0.8)) / 5
    assert solution["low"] < solution["c"] < solution["high"]
    assert abs(solution["c"] - expected_c) < solution["high"] - solution["low"]
    assert results.plot().axes[0].get_xlabel() == "signal strength c"


def test_adjusted_power_of_discrete_pvalues_has_exactly_the_level():
    # 6% of the null p-values equal 0.05, the least that 19 resamples can give.
    pvalues = {0: [0.05] * 6 + [0.5] * 94, 1: [0.05] * 60 + [0.5] * 40}
    pvalues[2] = pvalues[0]
    rows = [("m", 10, c, i, p) for c, column in pvalues.items() for i, p in enumerate(column)]
    table = pd.DataFrame(rows, columns=["method", "n", "c", "replication", "pvalue"])
    assert compute_adjusted_power(table, 0.05)["rate"].tolist() == pytest.approx([0.5, 0.05])


def test_adjusted_power_of_method_with_true_signal_matches_closed_form():
    def run_miscalibrated_likelihood_ratio(x, y, rng, f):
        # The null distribution of this p-value depends on c, and is degenerate at c = 0.
        return ndtr(-(f @ y) / len(y))

    keys = {"signal": np.ones_like, "n": 25, "c": [0, 0.3, 0.6], "replications": 400}
    adjusted = run_tiny_study(method=run_miscalibrated_likelihood_ratio, **keys).adjusted_power()
    expected_power = ndtr(5 * adjusted["c"] - ndtri(0.95))
    assert (abs(adjusted["rate"] - expected_power) < 3 * adjusted["se"]).all()


@pytest.mark.slow
def test_adjusted_power_of_oracle_matches_exact_calibration():
    keys = {"method": "oracle_es", "n": 300, "c": [0, 1.2], "replications": 3000, "level": 0.01}
    results = run_tiny_study(**keys)
    adjusted = results.adjusted_power().iloc[-1]
    expected = run_tiny_study(calibration="exact", **keys).summary["rate"].iloc[-1]
    assert abs(adjusted["rate"] - expected) < 3 * adjusted["se"]
    assert "null_pvalue" not in results.summary
