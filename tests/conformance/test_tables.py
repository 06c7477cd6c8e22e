"""A table of aggregates gives the conclusion of its rows."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse
from scipy.special import expit

from kernstop import check, kernel_test
from kernstop.cli.main import main
from kernstop.inference.notes import NoteKind

GLM_FAMILIES = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
}
DOSES = np.log([1, 2, 4, 8, 16])
DEATHS = np.array([4, 20, 38, 45, 58])


def make_rows(family, row_count=600):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "x": rng.choice(rng.normal(size=8), row_count),
            "z": rng.integers(2, size=row_count),
            "site": rng.integers(12, size=row_count),
        }
    )
    predictor = 0.3 * rows.x + 0.15 * rows.x**2 + 0.3 * rows.z
    if family == "binomial":
        return rows.assign(y=rng.binomial(1, expit(predictor)))
    if family == "poisson":
        return rows.assign(y=rng.poisson(np.exp(predictor - 1)))
    return rows.assign(y=(predictor + rng.normal(size=row_count)).round())


def tabulate_rows(rows):
    return rows.value_counts(sort=False).reset_index(name="count")


def make_age_rows(rng, row_count=5000, curvature=1, age_count=50):
    age = 20 + rng.integers(age_count, size=row_count)
    risk = expit(curvature * ((age - 45) / 27) ** 2 - 1)
    return pd.DataFrame({"age": age, "y": rng.binomial(1, risk)})


@pytest.fixture
def compute_pvalue(tmp_path, capsys):
    def compute(entry_point, frame, family, has_clusters, has_covariate):
        counts = frame.get("count")
        groups = frame.site if has_clusters else None
        formula = "y ~ x + z" if has_covariate else "y ~ x"
        options = {"family": family, "groups": groups, "rng": 0}
        if entry_point == "kernel_test":
            options["covariates"] = frame.z if has_covariate else None
            return kernel_test(
                frame.x, frame.y, null="linear", freq_weights=counts, **options
            ).pvalue
        if entry_point == "check_formula":
            return check(formula, frame, freq_weights=counts, **options).pvalue
        if entry_point == "check_glm":
            model = smf.glm(formula, frame, family=GLM_FAMILIES[family](), freq_weights=counts)
            return check(model.fit(), **options).pvalue
        path = tmp_path / "data.csv"
        frame.to_csv(path, index=False)
        arguments = ["check", str(path), formula]
        if entry_point == "test_command":
            arguments = ["test", str(path), "--x", "x", "--y", "y", "--null", "linear"]
            arguments += ["--adjust", "z"] * has_covariate
        arguments += ["--groups", "site"] * has_clusters
        arguments += ["--freq-weights", "count"] * (counts is not None)
        assert main([*arguments, "--family", family, "--json"]) == 0
        record = json.loads(capsys.readouterr().out)
        assert (record["n"], record["n_rows"], record["n_missing"]) == (600, len(frame), 0)
        return record["pvalue"]

    return compute


@pytest.mark.parametrize("family", GLM_FAMILIES)
@pytest.mark.parametrize("has_clusters", [False, True])
@pytest.mark.parametrize("has_covariate", [False, True])
@pytest.mark.parametrize(
    "entry_point", ["kernel_test", "check_formula", "check_glm", "test_command", "check_command"]
)
def test_table_agrees_with_rows(compute_pvalue, entry_point, family, has_clusters, has_covariate):
    # Sorting gives the rows the table's order, and so the same resamples.
    rows = make_rows(family).sort_values(["x", "z", "site", "y"], ignore_index=True)
    expected, actual = (
        compute_pvalue(entry_point, frame, family, has_clusters, has_covariate)
        for frame in (rows, tabulate_rows(rows))
    )
    assert actual == pytest.approx(expected, rel=1e-3, abs=0)


def test_result_has_one_value_per_table_row():
    rows = make_rows("poisson")[["x", "y"]]
    table = tabulate_rows(rows)
    table.loc[len(table)] = [0.0, 50, 0]
    result = kernel_test(table.x, table.y, freq_weights=table["count"], family="poisson", rng=0)
    expected = kernel_test(rows.x, rows.y, family="poisson", rng=0)
    assert result.n == len(rows)
    np.testing.assert_array_equal(result.y, table.y)
    np.testing.assert_array_equal(result.x["x"], table.x)
    np.testing.assert_allclose(result.null_fitted[:-1], rows.y.mean())
    assert np.isnan(result.fitted[-1])
    pd.testing.assert_frame_equal(result.curve(), expected.curve(), rtol=0.02)
    assert NoteKind.UNDECLARED_SERIES not in [note.kind for note in result.notes]


def test_sparse_responses_agree_with_dense():
    table = tabulate_rows(make_rows("poisson"))
    responses = table[["y", "z"]].to_numpy()
    dense_results, sparse_results = (
        kernel_test(table.x, y, freq_weights=table["count"], rng=0)
        for y in (responses, sparse.csr_array(responses))
    )
    np.testing.assert_allclose(sparse_results.pvalue, dense_results.pvalue)
    np.testing.assert_allclose(sparse_results.fitted, dense_results.fitted)


@pytest.mark.parametrize("argument", ["weights", "freq_weights"])
@pytest.mark.parametrize("origin", [0, 1])
def test_contingency_table_finds_curvature(argument, origin):
    table = tabulate_rows(make_age_rows(np.random.default_rng(0)))
    options = {argument: table["count"], "null": "linear", "rng": 0}
    result = kernel_test(table.age, table.y + origin, **options)
    assert result.pvalue < 1e-4
    expected_n = 50 if argument == "weights" else 5000
    assert (result.n, result.family, len(result.fitted)) == (expected_n, "binomial", len(table))


@pytest.mark.parametrize("unit", [0.37, 100])
def test_table_of_sampling_weights_is_merged(unit):
    table = tabulate_rows(make_age_rows(np.random.default_rng(0)))
    result = kernel_test(table.age, table.y, weights=unit * table["count"], null="linear", rng=0)
    assert result.pvalue < 0.01
    assert (result.n, len(result.fitted)) == (50, len(table))


def test_table_with_unused_column_finds_curvature():
    rows = make_age_rows(np.random.default_rng(0)).assign(sex=np.arange(5000) % 2)
    table = tabulate_rows(rows)
    assert (
        kernel_test(table.age, table.y, weights=table["count"], null="linear", rng=0).pvalue < 0.01
    )


def test_rows_with_sampling_weights_are_unchanged():
    rng = np.random.default_rng(0)
    rows = make_age_rows(rng, 400)
    assert kernel_test(rows.age, rows.y, weights=rng.integers(1, 9, 400), rng=0).n == 400


@pytest.mark.parametrize("argument", ["weights", "freq_weights"])
@pytest.mark.parametrize("family", ["auto", "binomial"])
def test_dose_table_agrees_with_animals(family, argument):
    outcomes = (np.arange(60) < DEATHS[:, None]).ravel()
    expected = kernel_test(DOSES.repeat(60), outcomes, rng=0)
    result = kernel_test(DOSES, DEATHS / 60, family=family, rng=0, **{argument: np.full(5, 60)})
    assert result.pvalue == pytest.approx(expected.pvalue, rel=1e-6, abs=0)
    assert result.pvalue < 1e-10
    np.testing.assert_allclose(result.fitted, expected.fitted[::60])
    assert NoteKind.INDEPENDENT_TRIALS in [note.kind for note in result.notes]


def test_measured_fractions_are_not_split_into_trials():
    x, y = np.repeat(DOSES, 3), np.tile([0, 0.5, 1], 5)
    counts = 2 * np.random.default_rng(0).integers(1, 20, 15)
    assert kernel_test(x, y, freq_weights=counts, rng=0).family == "gaussian"


def test_small_contingency_table_needs_freq_weights():
    x, y, counts = np.tile(DOSES, 2), np.repeat([1, 0], 5), np.concatenate([DEATHS, 60 - DEATHS])
    assert kernel_test(x, y, freq_weights=counts, rng=0).pvalue < 1e-10
    with pytest.raises(ValueError, match="as freq_weights"):
        kernel_test(x, y, weights=counts, rng=0)


def test_groups_prevent_expansion_of_trials():
    options = {"weights": np.full(5, 60), "groups": np.arange(5), "family": "binomial"}
    assert kernel_test(DOSES, DEATHS / 60, rng=0, **options).n == 5


def draw_count_table(rng, form, row_count, mean_exposure, effect):
    """Return x, y and options. `effect` maps x in [0, 1] to the linear predictor."""
    x = np.linspace(0, 1, row_count) + rng.normal(scale=0.005, size=row_count)
    exposure = np.round(mean_exposure * rng.uniform(0.5, 1.5, row_count))
    if form in ("offset", "rates"):
        counts = rng.poisson(exposure * np.exp(effect(x) - 2))
        if form == "offset":
            return x, counts, {"family": "poisson", "offset": np.log(exposure)}
        return x, counts / exposure, {"family": "poisson", "weights": exposure}
    proportions = rng.binomial(exposure.astype(int), expit(effect(x) - 1)) / exposure
    return x, proportions, {"family": form, "weights": exposure}


@pytest.mark.parametrize("form", ["offset", "rates", "binomial", "auto"])
@pytest.mark.parametrize("row_count", [5, 8, 20])
@pytest.mark.parametrize("mean_exposure", [3000, 10**7])
@pytest.mark.parametrize(
    "effect",
    [lambda x: x, lambda x: x > 0.6, lambda x: 4 * x * (1 - x)],
    ids=["line", "step", "peak"],
)
def test_overwhelming_effect_in_count_table_is_detected(form, row_count, mean_exposure, effect):
    x, y, options = draw_count_table(
        np.random.default_rng(0), form, row_count, mean_exposure, effect
    )
    result = kernel_test(x, y, rng=0, **options)
    assert result.pvalue < 1e-10
    assert NoteKind.INDEPENDENT_TRIALS in [note.kind for note in result.notes]


def test_groups_prevent_family_variance():
    x, y, options = draw_count_table(np.random.default_rng(0), "offset", 5, 3000, lambda x: x)
    assert kernel_test(x, y, groups=np.arange(5), rng=0, **options).pvalue >= 1 / 16


def test_single_stop_simulates_large_counts():
    x, y, options = draw_count_table(np.random.default_rng(0), "offset", 12, 10**8, lambda x: x)
    assert kernel_test(x, y, method="es", rng=0, **options).pvalue <= 0.002


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "effect_sd"), [(5, 0), (9, 1), (20, 0.5)])
def test_size_of_count_table_with_unequal_exposures(row_count, effect_sd):
    rng = np.random.default_rng(3)
    exposure = 30 * rng.lognormal(size=row_count)
    y = rng.poisson(exposure[:, None] * rng.lognormal(0, effect_sd, (row_count, 400)))
    options = {"family": "poisson", "offset": np.log(exposure), "n_resamples": 199}
    pvalues = np.asarray(kernel_test(rng.random(row_count), y, rng=0, **options).pvalue)
    for level in 0.01, 0.05:
        assert np.mean(pvalues <= level) <= level + 3 * np.sqrt(level * (1 - level) / 400)


@pytest.mark.parametrize("age_count", [45, 90])
@pytest.mark.parametrize("form", ["exposure", "trials", "precision"])
def test_table_by_age_is_not_a_series(form, age_count):
    age, exposure = np.arange(95 - age_count, 95), np.linspace(3000, 60, age_count).round()
    deaths = np.random.default_rng(0).poisson(exposure * np.exp(0.11 * age - 11))
    y, options = {
        "exposure": (deaths, {"family": "poisson", "offset": np.log(exposure)}),
        "trials": (deaths / exposure, {"family": "binomial", "weights": exposure}),
        "precision": (deaths / exposure, {"weights": exposure}),
    }[form]
    result = kernel_test(age, y, rng=0, **options)
    assert result.pvalue <= 0.05
    assert result.pvalue_if_independent is None
    assert kernel_test(age + 1900, y, rng=0, **options).pvalue_if_independent is not None


@pytest.mark.parametrize(("origin", "is_series"), [(20, False), (1950, True)])
def test_fitted_model_has_a_series_only_along_years(origin, is_series):
    frame = pd.DataFrame(
        {"x": origin + np.arange(60), "y": np.random.default_rng(0).normal(size=60)}
    )
    result = check(smf.ols("y ~ x", frame).fit(), rng=0)["x"]
    assert (result.pvalue_if_independent is not None) == is_series


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([60, 60, -1, 60, 60], "non-negative whole numbers; got -1 at index 2"),
        ([60, 1.5, 60, 60, 60], "non-negative whole numbers; got 1.5 at index 1"),
        ([0] * 5, "sum to at least 2"),
        ([6e9] * 5, "sum to at most 10,000,000"),
        ([7] * 5, "whole numbers of successes"),
    ],
)
def test_invalid_freq_weights_are_rejected(counts, message):
    with pytest.raises(ValueError, match=message):
        kernel_test(DOSES, DEATHS / 60, family="binomial", freq_weights=counts)


def simulate_survey_table(rng):
    rows = make_age_rows(rng, 1500, curvature=0, age_count=12)
    table = rows.assign(weight=rng.integers(1, 4, 1500)).groupby(["age", "y"], as_index=False).sum()
    return kernel_test(table.age, table.y, weights=table.weight, serial=False, rng=rng)


def simulate_overdispersed_proportions(rng):
    y = rng.binomial(50, rng.beta(4, 8, 30)) / 50
    return kernel_test(rng.random(30), y, weights=np.full(30, 50), family="binomial", rng=rng)


@pytest.mark.slow
@pytest.mark.parametrize("simulate", [simulate_survey_table, simulate_overdispersed_proportions])
def test_size_holds_with_overdispersion(simulate):
    pvalues = np.array([simulate(np.random.default_rng(seed)).pvalue for seed in range(400)])
    assert np.mean(pvalues <= 0.05) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / 400)
