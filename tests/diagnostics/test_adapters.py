from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf

from kernstop import check
from kernstop.diagnostics import adapters, formula_adapter

OPTIONS = {"rng": 0, "n_resamples": 199}
MODELS = {
    "ols": (lambda f: smf.ols("y ~ a + np.log(b)", f), "y", {}),
    "wls": (lambda f: smf.wls("y ~ a + np.log(b)", f, weights=f["w"]), "y", {"weights": "w"}),
    "logit": (lambda f: smf.logit("hit ~ a + np.log(b)", f), "hit", {}),
    "glm": (lambda f: smf.glm("hit ~ a + np.log(b)", f, family=sm.families.Binomial()), "hit", {}),
    "poisson": (
        lambda f: smf.poisson("count ~ a + np.log(b)", f, exposure=f["w"]),
        "count",
        {"family": "poisson", "offset": "log_w"},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_fitted_model_with_dropped_rows_matches_formula(frame, name):
    build, y, options = MODELS[name]
    frame = frame.assign(log_w=np.log(frame["w"])).set_axis(np.arange(400)[::-1] // 2)
    frame.iloc[[3, 50, 51], 0] = np.nan
    fitted = check(build(frame).fit(disp=0), groups=frame["site"].to_numpy(), **OPTIONS)
    complete = pl.from_pandas(frame.dropna())
    expected = check(f"{y} ~ a + log(b)", complete, groups="site", **options, **OPTIONS)
    pd.testing.assert_frame_equal(fitted.to_frame(), expected.to_frame(), atol=1e-4)
    assert fitted.n_dropped == 3
    assert fitted["a"].family == {"y": "gaussian", "hit": "binomial", "count": "poisson"}[y]


def test_design_matrix_columns_map_to_source_variable(frame):
    terms = sm.add_constant(frame[["a", "b"]].assign(square=frame["a"] ** 2))
    actual = check(sm.OLS(frame["y"], terms).fit(), **OPTIONS)
    expected = check("y ~ a + b + I(a**2)", frame, **OPTIONS)
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame(), atol=1e-4)


def test_cluster_covariance_and_dates_set_noise_model(frame):
    fit = smf.ols("y ~ a", frame).fit(cov_type="cluster", cov_kwds={"groups": frame["site"]})
    assert "50 independent groups" in check(fit, **OPTIONS)["a"].noise_model
    dated = frame.assign(day=pd.date_range("2020", periods=400))
    assert "serial" in check("y ~ a + day", dated, **OPTIONS)["a"].noise_model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda f: smf.probit("hit ~ a", f).fit(disp=0), "got Probit"),
        (lambda f: smf.glm("b ~ a", f, family=sm.families.Gamma(sm.families.links.Log())), "Gamma"),
        (
            lambda f: smf.glm(
                "hit ~ a", f, family=sm.families.Binomial(sm.families.links.CLogLog())
            ),
            "CLogLog link",
        ),
        (lambda f: "y ~ a + absent", "absent"),
        (lambda f: "a + b", "y ~ x"),
        (lambda f: "y ~ C(g)", "no numeric variable"),
    ],
)
def test_unsupported_model_raises_descriptive_error(frame, model, message):
    argument = model(frame)
    with pytest.raises(ValueError, match=message):
        check(argument, frame if isinstance(argument, str) else None)


@pytest.mark.parametrize(
    ("cov_type", "keys", "expected_arguments"),
    [
        ("HC3", [], {}),
        ("cluster", ["groups"], {"groups": "site"}),
        ("cluster-jk", ["groups"], {"groups": "site"}),
        ("cluster-crv3", ["groups"], {"groups": "site"}),
        ("nw-panel", ["groups", "maxlags"], {"groups": "site"}),
        ("hac-panel", ["time", "maxlags"], {"groups": "site"}),
        ("hac-groupsum", ["time", "maxlags"], {"time": "period"}),
    ],
)
def test_covariance_type_sets_dependence(frame, cov_type, keys, expected_arguments):
    frame = frame.assign(site=np.arange(400) // 20, period=np.arange(400) % 20)
    values = {"groups": frame["site"].to_numpy(), "time": frame["period"].to_numpy(), "maxlags": 2}
    fit = smf.ols("y ~ a", frame).fit(cov_type=cov_type, cov_kwds={k: values[k] for k in keys})
    expected = check("y ~ a", frame, **expected_arguments, **OPTIONS)
    assert check(fit, **OPTIONS)["a"].noise_model == expected["a"].noise_model
    assert check(fit, **OPTIONS).pvalue == pytest.approx(expected.pvalue)


@pytest.mark.filterwarnings("ignore:unknown kwargs", "ignore:Weights are not supported")
@pytest.mark.parametrize(
    ("build", "y", "keyword"),
    [(smf.ols, "y", "offset"), (smf.ols, "y", "weights"), (smf.logit, "hit", "exposure")],
)
def test_keyword_that_the_fit_ignores_is_ignored(frame, build, y, keyword):
    fit = build(f"{y} ~ a", frame, **{keyword: frame["b"]}).fit(disp=0)
    assert check(fit, **OPTIONS).records() == check(f"{y} ~ a", frame, **OPTIONS).records()


def modify_fit(frame, modify):
    fit = smf.ols("y ~ a + b", frame).fit()
    modify(fit)
    return fit


@pytest.mark.parametrize(
    ("build_fit", "message"),
    [
        (lambda f: smf.ols("y ~ a", f).fit_regularized(alpha=0.1), "lasso"),
        (lambda f: smf.ols("y ~ a", f).fit_regularized(alpha=0.1, refit=True), "lasso"),
        (lambda f: smf.logit("hit ~ a", f).fit_regularized(alpha=1, disp=0), "lasso"),
        (lambda f: smf.glm("y ~ a + b", f).fit_constrained("b = 0"), "fit_constrained"),
        (lambda f: smf.glm("count ~ b", f, family=sm.families.Poisson()).fit(maxiter=1), "score"),
        (lambda f: modify_fit(f, lambda _: f.update(f[["b"]] ** 2)), "modified after the fit"),
        (lambda f: modify_fit(f, lambda _: f.pop("b")), "modified after the fit"),
        (lambda f: modify_fit(f, lambda fit: fit.remove_data()), "remove_data"),
        (lambda f: modify_fit(f, lambda fit: setattr(fit, "cov_type", "spatial")), "'spatial'"),
        (lambda f: smf.mixedlm("y ~ a", f, groups="site"), "MixedLM. For clustered rows.*groups=$"),
    ],
)
def test_fit_that_cannot_be_reproduced_is_rejected(frame, build_fit, message):
    fit = build_fit(frame)
    with pytest.raises(ValueError, match=message):
        check(fit)


def test_frame_sorted_after_fit_is_realigned_or_rejected(frame):
    fit = smf.ols("y ~ a + b", frame).fit()
    expected = check(fit, **OPTIONS).records()
    fit.model.data.frame = frame.sort_values("a")
    assert check(fit, **OPTIONS).records() == expected
    fit.model.data.frame = frame.sort_values("a", ignore_index=True)
    with pytest.raises(ValueError, match="sorted or modified"):
        check(fit)


def test_fit_on_polars_frame_matches_pandas(frame):
    frame["g"] = frame["g"].map(dict(enumerate("pqrs")))
    fits = [smf.ols("y ~ a + b + g", data).fit() for data in (frame, pl.from_pandas(frame))]
    assert check(fits[0], **OPTIONS).records() == check(fits[1], **OPTIONS).records()


def test_registered_adapter_is_used(frame, monkeypatch):
    def build_specification(model, data, family, context):
        return formula_adapter.build_specification(model["formula"], data, family, context)

    adapter = SimpleNamespace(
        is_supported=lambda model: isinstance(model, dict), build_specification=build_specification
    )
    monkeypatch.setattr(adapters, "ADAPTERS", [*adapters.ADAPTERS, adapter])
    expected = check("y ~ a", frame, **OPTIONS)
    assert check({"formula": "y ~ a"}, frame, **OPTIONS).records() == expected.records()


@pytest.mark.slow
def test_jackknife_cluster_covariance_holds_size():
    groups = np.repeat(np.arange(30), 10)
    pvalues = []
    for rng in np.random.default_rng(0).spawn(100):
        x = rng.normal(size=30)[groups] + rng.normal(size=300) / 10
        y = x + rng.normal(size=30)[groups] + rng.normal(size=300)
        fit = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster-jk", cov_kwds={"groups": groups})
        pvalues.append(check(fit, rng=rng, n_resamples=199).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.05 + 3 * 0.022


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    ("formula", "dropped"),
    [
        ("y ~ a + b", ["b"]),
        ("y ~ a + C(g)", ["C(g)[T.2]"]),
        ("y ~ a + C(g)", ["Intercept"]),
        ("y ~ a * C(g)", ["a"]),
        ("y ~ a * C(g)", ["a:C(g)[T.1]", "C(g)[T.3]"]),
    ],
)
def test_fit_with_drop_cols_is_checked_as_fitted(frame, monkeypatch, formula, dropped, engine):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    fit = smf.ols(formula, frame, drop_cols=dropped).fit()
    assert not set(dropped) & set(fit.model.exog_names)
    result = check(fit, **OPTIONS)["a"]
    np.testing.assert_allclose(result.null_fitted, fit.fittedvalues, atol=1e-9)
    assert np.isfinite(result.curve()["fit"]).all()


def make_cubic_frame(first_year):
    rng = np.random.default_rng(0)
    year = rng.uniform(first_year, 2020, 200)
    score = (year - year.mean()) / year.std()
    return pd.DataFrame({"year": year, "score": score, "y": rng.normal(score**3 / 2)})


@pytest.mark.parametrize("first_year", [1880, 2010, 2017])
def test_raw_cubic_in_years_matches_centred_cubic(first_year):
    frame = make_cubic_frame(first_year)
    formula = "y ~ year + I(year**2) + I(year**3)"
    expected = check(formula.replace("year", "score"), frame, **OPTIONS)["score"]
    fit = smf.ols(formula, frame).fit(method="qr")
    for checked in check(formula, frame, **OPTIONS), check(fit, **OPTIONS):
        np.testing.assert_allclose(checked["year"].null_fitted, expected.null_fitted, atol=1e-4)
        np.testing.assert_allclose(checked.curve("year").fit, expected.curve().fit, atol=1e-3)
        assert checked.pvalue == pytest.approx(expected.pvalue, abs=0.02)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("first_year", [1880, 2010])
def test_cubic_that_the_pseudoinverse_truncated_is_rejected(first_year):
    frame = make_cubic_frame(first_year)
    model = smf.ols("y ~ year + I(year**2) + I(year**3)", frame)
    fit = model.fit()
    least_squares_fit = np.polynomial.Polynomial.fit(frame["year"], frame["y"], 3)(frame["year"])
    assert np.abs(fit.fittedvalues - least_squares_fit).max() > 0.3
    with pytest.raises(ValueError, match="Centre such a variable"):
        check(fit)
