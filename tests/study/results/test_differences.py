import numpy as np
import pandas as pd
import pytest
from helpers import run_tiny_study

from kernstop import load

pytestmark = pytest.mark.filterwarnings("ignore:.*failed on")


def reject_or_fail(x, y, rng):
    if x[0] < 0.3:
        raise ArithmeticError("x starts low")
    return 0.01 if y[0] > 0 else 0.5


KEYS = {
    "method": {"theory_es": "theory_es", "own": reject_or_fail, "discrepancy": "discrepancy"},
    "n": 30,
    "c": [0, 10 / 3],
    "replications": 12,
    "scenarios": [{"noise": ["gaussian", "t3"]}],
}


@pytest.fixture(scope="module")
def results():
    return run_tiny_study(**KEYS, reference="own")


def test_reference_is_subtracted_on_completed_pairs(results):
    table = results.replications.pivot(
        index=["scenario", "c", "replication"], columns="method", values="pvalue"
    )
    assert results.differences["method"].tolist() == ["theory_es", "discrepancy"] * 4
    for row in results.differences.itertuples():
        rejected = table.loc[row.scenario, row.c].dropna() <= 0.05
        expected = rejected[row.method].astype(float) - rejected["own"]
        assert (row.versus, row.pairs) == ("own", len(expected))
        assert row.pairs < 12
        np.testing.assert_allclose([row.difference, row.se], [expected.mean(), expected.sem()])


def test_finished_run_gives_the_differences_of_any_reference(results):
    pd.testing.assert_frame_equal(results.compute_differences("own"), results.differences)
    all_pairs = run_tiny_study(**KEYS).differences
    assert len(all_pairs) == 3 * 4
    pd.testing.assert_frame_equal(results.compute_differences(), all_pairs)


@pytest.mark.slow
def test_loaded_run_gives_the_same_differences(results, tmp_path):
    results.write(tmp_path)
    expected = results.compute_differences("discrepancy")
    pd.testing.assert_frame_equal(load(tmp_path).compute_differences("discrepancy"), expected)


def test_unknown_reference_is_named(results):
    with pytest.raises(ValueError, match=r"reference must be one of theory_es, .*; got 'typo'"):
        results.compute_differences("typo")
