"""The comparison with the paper's published points."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from omegaconf import OmegaConf

from experiments.paper import bootstrap_readings, figure_plots, figures, fit_settings, published
from kernstop import FixedSteps, Gaussian, run_study
from kernstop.study.api import make_study

RESULTS = ROOT / "results" / "paper"


def make_config(**keys):
    return OmegaConf.create({"seed": 0, "step_size": 1.0, **keys})


def test_published_points_have_the_documented_properties():
    points = published.read_points()
    rates = points.query("quantity != 'seconds'")["value"] * published.IMPLIED_REPLICATIONS
    assert (len(points), len(rates)) == (210, 180)
    np.testing.assert_allclose(rates, rates.round())
    assert published.get_curve("3a", "gamma_2_3").equals(published.get_curve("2a", "oracle_es"))
    assert published.get_curve("3a", "gamma_1").equals(published.get_curve("2a", "es_same_step"))


@pytest.mark.parametrize(
    ("experiment", "fit"),
    [
        ("figure1a_fitted", "sobolev"),
        ("figure1b_fitted", "gaussian"),
        ("figure2_fitted", "gaussian, figure 2"),
        ("figure2_fitted_shared", "gaussian"),
        ("figure3_sobolev_fitted", "sobolev"),
        ("figure3_gaussian_fitted", "gaussian"),
        ("figure4_fitted", "sobolev"),
    ],
)
def test_fitted_experiments_use_the_fitted_settings(experiment, fit):
    expected = pd.read_csv(RESULTS / "fitted_settings.csv", index_col="fit").loc[fit].dropna()
    study = make_study(experiment=experiment)
    kernel = study.kernel.build()
    assert type(kernel).__name__ == expected["kernel"]
    for name in expected.index.intersection(["scale", "constant", "bandwidth"]):
        assert getattr(kernel, name) == expected[name]
    # Figure 1 states its noise.
    sigma = 1 if experiment.startswith("figure1") else expected["sigma"]
    settings = dict(study.iterate_scenarios())[""]
    assert settings["sigma"] == study.noise.arguments.get("scale", 1) == sigma
    if experiment.startswith("figure2"):
        assert study.method["cv_ridge"].build().min_penalty == expected["min_penalty"]
        for name in ("oracle_es", "es_same_step"):
            assert study.method[name].build().max_steps == expected["max_steps"]


def test_distances_recover_a_known_shift():
    points = published.read_points().assign(settings="fitted")
    is_time = points["quantity"] == "seconds"
    points["value"] = np.where(is_time, points["value"] / 100, points["value"] + 0.03)
    distances = pd.DataFrame(figures.compute_distances(points, 500))
    assert len(distances) == 21
    expected = np.where(distances["quantity"] == "seconds", 2, 0.03)
    np.testing.assert_allclose(distances["fitted"], expected)
    size_error = np.sqrt(0.05 * 0.95 * (1 / 200 + 1 / 500))
    sizes = distances.query("quantity == 'size'")
    np.testing.assert_allclose(sizes["monte_carlo"], size_error, rtol=0.15)


def test_figures_have_the_panels_of_the_paper():
    figures_by_name = figure_plots.draw_figures(pd.read_csv(RESULTS / "points.csv"))
    for name, letters in (("figure1", "ab"), ("figure2", "abc"), ("figure3", "abcd")):
        assert {axes.get_title()[1:2] for axes in figures_by_name[name].axes} - {""} == set(letters)
    plotted_values = {
        tuple(line.get_ydata()) for axes in figures_by_name["figure3"].axes for line in axes.lines
    }
    assert tuple(published.get_curve("3d", "gamma_1")) in plotted_values


@pytest.mark.slow
def test_fitting_power_agrees_with_run_study():
    kernel = Gaussian(0.18, 0.07)
    designs = fit_settings.Designs.simulate(make_config(designs=30, draws=40), kernel)
    power = designs.compute_power("3", 1.1, np.full((10, 1), 200))[4]
    study = run_study(
        kernel=kernel, method=FixedSteps(steps=200), n=500, c=1 / 1.1, replications=600, n_jobs=1
    )
    # The fit's 1,200 draws share 30 designs, so its error is taken to equal the study's.
    assert power == pytest.approx(study.summary["rate"].item(), abs=3 * 2**0.5 * 0.02)


def test_interpretations_select_their_crossings():
    is_met = np.array([1, 1, 0, 0, 1, 1, 0], bool)
    assert bootstrap_readings.select_steps(is_met, 2 ** np.arange(7), [2, 4]) == {
        "first crossing": 0,
        "from step 2": 1,
        "from step 4": 4,
        "last crossing": 4,
        "down from the largest step": 6,
    }


def test_first_crossing_is_the_rule_of_the_paper():
    experiment = "figure2_fitted_shared"
    config = make_config(experiments={"shared": experiment}, replications=40, min_steps=[])
    cell = bootstrap_readings.measure_cell(config, "shared", 100).set_index(["reading", "quantity"])
    study = run_study(
        experiment=experiment,
        method="es_same_step",
        n=100,
        replications=40,
        n_jobs=1,
        **{"method.es_same_step.max_steps": 50},
    )
    expected = np.log(study.replications.query("c == 1")["steps"]).mean()
    assert 0 < expected == pytest.approx(cell.loc[("first crossing", "power"), "log_steps"])
