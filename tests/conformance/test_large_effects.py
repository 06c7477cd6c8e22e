"""Every entry point finds an overwhelming effect, and its p-value does not rise with the effect."""

import numpy as np
import pytest
from conformance.scenarios import ENTRY_POINTS, FAMILIES, parametrize_product

# About three Monte Carlo errors of a p-value near 0.01, from 199 resamples.
PVALUE_TOLERANCE = 0.02


def compute_results(scenario, entry_point):
    run = ENTRY_POINTS[entry_point]
    frames = map(scenario.generate_frame, FAMILIES[scenario.family].large_effects)
    return [run(frame, scenario.family, scenario.columns) for frame in frames]


@parametrize_product(entry_points=[name for name in ENTRY_POINTS if name != "curve"])
def test_pvalue_falls_as_effect_grows(scenario, entry_point):
    pvalues = [result["pvalue"] for result in compute_results(scenario, entry_point)]
    assert pvalues[-1] <= 0.01, pvalues
    assert np.diff(pvalues).max() <= PVALUE_TOLERANCE, pvalues


@pytest.mark.filterwarnings("error:.*local scoring")
@parametrize_product(entry_points=["curve"])
def test_curve_shows_large_effects(scenario, entry_point):
    curves = compute_results(scenario, entry_point)
    for curve in curves:
        # The departure is a cosine, with its minimum at the middle point.
        departure = curve["fit"] - curve["null"]
        assert departure[len(departure) // 2] < 0 < min(departure[0], departure[-1])
    excludes_null = [((c["null"] < c["low"]) | (c["null"] > c["high"])).any() for c in curves]
    assert all(excludes_null)
