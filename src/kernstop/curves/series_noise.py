"""The noise of a series, refitted around a spline because null residuals contain the signal."""

from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.fit import FittedNull
from kernstop.inference.linalg.factors import Features
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.cosine_model import CosineModel
from kernstop.inference.noise.timeseries.long_series import build_whitened_series
from kernstop.inference.noise.timeseries.processes import LongMemory
from kernstop.inference.noise.timeseries.series import Series
from kernstop.inference.null.adjustment import build_indicators
from kernstop.inference.null.splines import build_spline_basis

# The spline has one df per this many times of each group, up to a maximum. Both are heuristic.
_TIMES_PER_DF = 15
_MAX_SPLINE_DF = 10
# The curve is not whitened for a smaller gain over white noise: Akaike's penalty for two
# parameters. Terms that span the low frequencies leave a slow drift unidentified, and whitening
# for a spurious one inflates the band and can make local scoring diverge.
_MIN_LOGLIKELIHOOD_GAIN = 2
# The posterior quantile of the variance at each low frequency. Tuned on trends in AR(1) and
# long-memory noise: higher values widen the band of the first, and lower ones miss the second.
_VARIANCE_QUANTILE = 0.8
# A longer time constant, as a fraction of the series, leaves the level of the curve unidentified.
# Such a process widens the band only if REML selects it.
_MAX_RELATIVE_TAU = 1 / 10
# Processes with less posterior probability are skipped, for speed.
_MIN_PROBABILITY = 1e-3
# The number of lowest frequencies that get an excess variance: twice those that the spline removes.
_FREQUENCY_COUNT = 2 * _MAX_SPLINE_DF


class CurveNoise(NamedTuple):
    """A fitted noise model, and the part of the whitened noise that it may have missed."""

    model: Noise
    excess_factor: Array  # F of shape (rank, n): the whitened noise has the extra covariance FᵀF


def refit_noise(fit: FittedNull, terms: Array, response: Array, x: Array) -> CurveNoise:
    """Refit the noise of a series to `response`, given `terms` and a spline in `x`.

    `terms` has shape (n_terms, n). Independent rows and clusters keep the test's model.
    """
    if not isinstance(fit.noise, Series):
        return CurveNoise(fit.noise, np.empty((0, len(x))))
    timeline = fit.noise.candidates.timeline
    by = fit.null.data.by
    indicators = np.ones((1, len(x))) if by is None else build_indicators(by)
    df = int(np.clip(timeline.count / len(indicators) / _TIMES_PER_DF, 1, _MAX_SPLINE_DF))
    columns = build_spline_basis(x, df)
    basis = orthonormalise(np.vstack([terms, *(columns * row for row in indicators)]))
    residuals = project_off(basis, response[None])
    series = build_whitened_series(timeline, basis, capped=fit.noise.candidates.capped)
    (model,) = series.fit(residuals)
    family = CosineModel(timeline, basis)
    if _compute_loglikelihood_gain(model, family, residuals) < _MIN_LOGLIKELIHOOD_GAIN:
        model = series
    innovations = project_off(orthonormalise(model.whiten(basis)), model.whiten(residuals))
    innovations /= np.sqrt(1 - len(basis) / len(x))
    return CurveNoise(model, _compute_excess_factor(model, family, residuals, innovations))


def _compute_loglikelihood_gain(model: Noise, family: CosineModel, residuals: Array) -> float:
    """Return the gain over white noise of `model`, or that at low frequencies if it is larger."""
    assert isinstance(model, Series)
    series = family.timeline.average_by_time(residuals)
    (low,) = family.spectra.compute_loglikelihoods(family.compute_coefficients(series))
    (fitted,), (white,) = (
        model.candidates.compute_loglikelihood(index, series)
        for index in (model.candidate_index, 0)
    )
    return float(max(fitted - white, low.max() - low[0]))


def _compute_excess_factor(
    model: Noise, family: CosineModel, residuals: Array, innovations: Array
) -> Array:
    """Return whitened cosines, scaled by the standard deviation that `model` may have missed.

    The curve's error lies at the lowest frequencies, which the fit removes from the residuals, so
    maximum likelihood understates it. Their variance is instead an upper posterior quantile
    over the processes. `residuals` and the whitened `innovations` have shape (1, n).
    """
    timeline = family.timeline
    times = timeline.units.expand_to_rows(np.arange(timeline.count))
    frequencies = np.arange(min(_FREQUENCY_COUNT, timeline.count)) * np.pi / timeline.count
    cosines = np.cos(np.outer(frequencies, times + 0.5))
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    variances = _estimate_variances(family, Features(cosines.T), residuals)
    whitened = model.whiten(cosines)
    squared_norms = np.vecdot(whitened, whitened)
    sandwich = model.units.compute_sandwich(Features(whitened.T), innovations)[0]
    excess = variances - sandwich.diagonal() / squared_norms**2
    return whitened * np.sqrt(excess.clip(0))[:, None]


def _estimate_variances(family: CosineModel, basis: Features, residuals: Array) -> Array:
    """Return an upper posterior quantile of the noise variance along each column of `basis`.

    White noise, short memory and long memory each have prior probability 1/3.
    """
    coefficients = family.compute_coefficients(family.timeline.average_by_time(residuals))
    (loglikelihoods,) = family.spectra.compute_loglikelihoods(coefficients)
    scales = (coefficients**2 / family.variances).mean(axis=1)
    max_rho = np.exp(-1 / max(2, _MAX_RELATIVE_TAU * family.timeline.count))
    loglikelihoods[np.flatnonzero([p.rho > max_rho for p in family.processes])] = -np.inf
    kinds = np.array([1 + isinstance(family[k], LongMemory) for k in range(len(scales))])
    kinds[0] = 0  # white noise
    posterior = np.exp(loglikelihoods - loglikelihoods.max()) / np.bincount(kinds)[kinds]
    indices = np.flatnonzero(posterior > _MIN_PROBABILITY * posterior.sum())
    variances = [
        scales[k] * family.compute_basis_covariance(int(k), basis).diagonal() for k in indices
    ]
    return np.quantile(
        variances, _VARIANCE_QUANTILE, axis=0, weights=posterior[indices], method="inverted_cdf"
    )
