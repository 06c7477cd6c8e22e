"""Link-scale residuals of a GLM series, and the large effects that they reveal."""

import numpy as np
import pytest
from scipy.special import logit

from kernstop import kernel_test
from kernstop.inference.noise.timeseries.link_scale import LinkScale
from kernstop.inference.noise.timeseries.timeline import Timeline
from kernstop.inference.null.families import FAMILY_BY_NAME


def compute_link_residuals(family, times, y, means, weights):
    link_scale = LinkScale(FAMILY_BY_NAME[family], (y - means)[None], weights, np.ones(len(y)))
    return link_scale.compute_residuals(Timeline(times), y, 0)


def test_positive_counts_need_no_continuity_correction():
    y, means = np.array([400.0, 800, 100]), np.array([200.0, 200, 400])
    residuals = compute_link_residuals("poisson", np.arange(3), y, means, np.ones(3))
    assert residuals == pytest.approx(np.log(y / means))


@pytest.mark.parametrize("exposure_unit", [1, 1e-5])
def test_rates_are_corrected_by_half_an_event(exposure_unit):
    counts, expected = np.array([0.0, 1, 9]), np.array([2.0, 3, 4])
    exposure = np.array([10, 20, 70]) * exposure_unit
    residuals = compute_link_residuals(
        "poisson", np.arange(3), counts / exposure, expected / exposure, exposure
    )
    assert residuals == pytest.approx(np.log((counts + 0.5) / (expected + 0.5)))


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 2), (-1, 1)])
def test_binary_rows_are_pooled_into_empirical_logits(low, high):
    y = np.where([0, 0, 0, 1, 0, 0, 1, 1, 1], high, low).astype(float)
    means = np.full(9, (low + high) / 2)
    residuals = compute_link_residuals("binomial", np.arange(9) // 3, y, means, np.ones(9))
    assert residuals == pytest.approx(logit((np.array([0, 1, 3]) + 0.5) / 4))


@pytest.mark.slow
@pytest.mark.parametrize("effect", [3, 6])
def test_large_shift_in_short_poisson_series_with_covariate_is_detected(effect):
    rng = np.random.default_rng(0)
    time = np.arange(45)
    options = {"family": "poisson", "n_resamples": 99, "rng": 0}
    pvalues = []
    for covariate in rng.normal(size=(20, 45)):
        y = rng.poisson(np.exp(3 + effect * ((time > 22) - 0.5) + 0.3 * covariate))
        pvalues.append(kernel_test(time, y, time=time, covariates=covariate, **options).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.9
