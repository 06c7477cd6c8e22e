"""Inputs that express the same data give the same result, in every scenario and entry point."""

from functools import cache

import numpy as np
import pytest
from conformance.scenarios import ENTRY_POINTS, FAMILIES, ROW_COUNT, Scenario, parametrize_product

from kernstop import kernel_test

SINGLETON_GROUPS = np.random.default_rng(0).permutation(ROW_COUNT)
# Entry points that fit the same null model as another, and so must repeat its result.
REFERENCE_ENTRY_POINTS = {
    "test_command": "kernel_test",
    "check_fit": "check_formula",
    "check_command": "check_formula",
}


def compute_result(scenario, entry_point, frame, **extra_columns):
    columns = scenario.columns | {name: name for name in extra_columns}
    return ENTRY_POINTS[entry_point](frame.assign(**extra_columns), scenario.family, columns)


@cache
def get_baseline(scenario, entry_point):
    return compute_result(scenario, entry_point, scenario.generate_frame())


def assert_same_result(actual, expected):
    """The seed and the row order are the same, so there is no Monte Carlo error to allow for."""
    for name, values in actual.items():
        np.testing.assert_allclose(values, expected[name], 1e-4, equal_nan=False, err_msg=name)


@parametrize_product(without="weights")
def test_unit_weights_equal_none(scenario, entry_point):
    actual = compute_result(scenario, entry_point, scenario.generate_frame(), weights=1)
    assert_same_result(actual, get_baseline(scenario, entry_point))


@pytest.mark.parametrize("entry_point", ["kernel_test", "curve", "check_fit"])
@pytest.mark.parametrize("family", FAMILIES)
def test_constant_weights_and_clusters_of_one_row_equal_none(family, entry_point):
    scenario = Scenario(family, ("covariates",))
    frame = scenario.generate_frame()
    for columns in {"weights": 0.37}, {"weights": 40, "groups": SINGLETON_GROUPS}:
        actual = compute_result(scenario, entry_point, frame, **columns)
        assert_same_result(actual, get_baseline(scenario, entry_point))


@parametrize_product(without="groups")
def test_clusters_of_one_row_equal_none(scenario, entry_point):
    frame = scenario.generate_frame()
    actual = compute_result(scenario, entry_point, frame, groups=SINGLETON_GROUPS)
    assert_same_result(actual, get_baseline(scenario, entry_point))


@parametrize_product()
def test_table_equals_its_rows(scenario, entry_point):
    table = scenario.generate_frame()
    counts = np.random.default_rng(1).choice(4, ROW_COUNT, p=[0.05, 0.85, 0.05, 0.05])
    rows = table.loc[table.index.repeat(counts)].reset_index(drop=True)
    actual = compute_result(scenario, entry_point, table, freq_weights=counts)
    assert_same_result(actual, compute_result(scenario, entry_point, rows))


@parametrize_product(entry_points=REFERENCE_ENTRY_POINTS)
def test_entry_points_agree(scenario, entry_point):
    expected = get_baseline(scenario, REFERENCE_ENTRY_POINTS[entry_point])
    assert_same_result(get_baseline(scenario, entry_point), expected)


@parametrize_product(refused=True)
def test_unsupported_combination_is_refused(scenario, entry_point):
    with pytest.raises(ValueError, match=scenario.refusal):
        get_baseline(scenario, entry_point)


def test_singleton_groups_declare_that_a_grid_is_not_a_series():
    x, y = np.arange(ROW_COUNT), Scenario("gaussian", ()).generate_frame()["y"]
    expected = kernel_test(x, y, serial=False, rng=0).pvalue
    assert kernel_test(x, y, groups=SINGLETON_GROUPS, rng=0).pvalue == expected
