"""The `competitors` experiments, their tables and their benchmark."""

import numpy as np
import pandas as pd
import pytest

import kernstop
from experiments.benchmarks.competitors import LITERAL_TESTS
from experiments.validation import competitors
from kernstop.study.api import make_study
from kernstop.study.results.planning import compute_adjusted_power


def test_adjusted_power_equals_the_level_for_tied_null_pvalues():
    pvalues = np.random.default_rng(0).integers(1, 8, (2, 3, 50)) / 7
    assert competitors.compute_rates(pvalues, pvalues)["adjusted"] == pytest.approx([0.05, 0.05])


def test_adjusted_power_matches_the_report_for_continuous_pvalues():
    levels = {"scenario": ["a", "b"], "method": ["adaptive", "envelope"], "n": [9], "c": [0, 2]}
    levels["replication"] = range(100)
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    rng = np.random.default_rng(0)
    frame["pvalue"] = rng.random(len(frame)) ** (1 + frame["c"])
    frame["null_pvalue"] = np.where(frame["method"] == "envelope", rng.random(len(frame)), np.nan)
    expected = compute_adjusted_power(frame, 0.05).groupby("method")["rate"].mean().to_numpy()
    actual = competitors.summarise_scenarios(frame, 2)
    assert actual["adjusted"].tolist() == pytest.approx(expected)
    assert actual["difference"].tolist() == pytest.approx(expected - expected[0])


def test_competitors_has_the_scenarios_of_the_everyday_panel():
    def list_scenarios(experiment):
        study = make_study(experiment=experiment)
        return [
            (s["x"].name, s["signal"].name, s["null_model"], max(study.c) / s["noise_scale"])
            for _, s in study.iterate_scenarios()
        ]

    paper, *everyday = list_scenarios("competitors")
    assert paper[1:] == ("paper", "zero", 2)
    assert everyday == list_scenarios("everyday")


@pytest.mark.slow
def test_every_competitor_runs_in_the_experiment():
    results = kernstop.run_study(experiment="competitors", signal="paper", replications=5, n_jobs=1)
    rates = competitors.summarise_panels(results.replications).set_index("method")
    assert set(rates.index) == {"es", "adaptive", *LITERAL_TESTS}
    assert rates["power"]["envelope"] > rates["size"]["envelope"]


@pytest.mark.slow
def test_order_selection_reproduces_the_published_sizes():
    results = kernstop.run_study(
        experiment="competitors_published",
        scenarios=[{"sigma": None, "method.order_selection.criterion": "likelihood_ratio"}],
        replications=2000,
        n_jobs=1,
    )
    sizes = competitors.compare_published_sizes(results.replications)
    assert len(sizes) == 6
    # The true gaps at n = 30 are about 2 of these standard errors; see docs/competitors.md.
    assert sizes["z"].abs().max() < 4
    largest = sizes.query("n == 30 and level == 0.1").squeeze()
    assert largest["rate"] > 0.1 + 3 * largest["se"]


@pytest.mark.slow
def test_benchmark_times_equal_statistics(run_script):
    overrides = "parts=[competitors] budget=0 rounds=1 competitors.n=100"
    frame = pd.read_csv(run_script("benchmarks", overrides) / "competitors.csv")
    assert frame["method"].nunique() == 8
    assert frame["statistic_error"].max() < 1e-4  # some kernels use single precision
