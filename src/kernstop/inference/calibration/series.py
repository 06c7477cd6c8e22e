"""The adaptive test when x is time: a mixture likelihood ratio on low-frequency cosine terms.

Under the null, the coefficients have the variances of one candidate noise model. An alternative
adds a multiple of a squared filter to a candidate's variances. The statistic is the alternatives'
mean likelihood over the best candidate's, and a parametric bootstrap from that candidate
calibrates it.
"""

from functools import lru_cache

import numpy as np

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.inference.calibration.base import Observation, PathTrace, PValues
from kernstop.inference.calibration.sequential import MonteCarlo
from kernstop.inference.noise.timeseries.cosine_model import CosineModel, Spectra
from kernstop.inference.noise.timeseries.series import TrendSeries

# Heuristic: the alternatives' signal variances, relative to the noise at the filter's cutoff.
_SIGNAL_TO_NOISE_RATIOS = np.array([3.0, 12.0, 48.0, 400.0], np.float32)
# Heuristic: candidates whose log variances are closer than this, in root mean square, share their
# alternatives.
_MIN_CANDIDATE_DISTANCE = 0.25
_BLOCK_SIZE = 128


class SeriesLikelihood(MonteCarlo):
    """The calibration of a `TrendSeries`, which is selected only for a path."""

    name = "draws from the fitted noise"

    def compute_pvalues(self, observation: Observation) -> PValues:
        noise, path = self.model.noise, observation.path
        assert isinstance(noise, TrendSeries)
        assert path is not None
        candidates = noise.candidates
        # Every second step of the main path, counted from its end.
        step_indices = np.flatnonzero(path.part_indices == 0)[::-2][::-1]
        filters = tuple(map(tuple, path.filters[step_indices]))
        # Rough drifts are in the statistic only if one is selected; some responses exclude them.
        has_rough_drift = noise.candidate_index in candidates.rough_drift_indices
        ratio = _build_likelihood_ratio(candidates, filters, has_rough_drift)

        means = candidates.timeline.average_by_time(observation.residuals)
        observed = ratio.compute_log_ratios(candidates.compute_coefficients(means))
        statistics = _compute_logsumexp(observed)

        jitter = np.diag(1e-6 * candidates.variances[noise.candidate_index])
        covariance = candidates.compute_covariance(noise.candidate_index) + jitter
        root = np.linalg.cholesky(covariance).astype(np.float32)
        rng = self.streams("series")
        simulated: list[Array] = []

        def count_exceedances(indices: Array, resamples: slice) -> Array:
            for block in split_into_blocks(resamples.stop - resamples.start, 1, _BLOCK_SIZE):
                normals = rng.standard_normal((block.stop - block.start, len(root)), np.float32)
                simulated.append(ratio.compute_log_ratios(normals @ root.T))
            null_statistics = np.sort(_compute_logsumexp(np.vstack(simulated)))
            return 1 + resamples.stop - np.searchsorted(null_statistics, statistics[indices])

        result = self.run_sequential_test(count_exceedances, np.ones(len(statistics), bool))
        quantiles = np.quantile(np.vstack(simulated), 0.95, axis=0)
        critical_values = np.broadcast_to(quantiles, observed.shape)
        variances = self.compute_variances(observation.residuals)
        return result._replace(trace=PathTrace(step_indices, observed, critical_values, variances))

    def compute_variances(self, residuals: Array) -> Array:
        noise = self.model.noise
        assert isinstance(noise, TrendSeries)
        covariance = noise.compute_covariance(self.model.spectrum.eigenvectors, residuals)
        return covariance.diagonal(axis1=1, axis2=2)


class _LikelihoodRatio:
    """One alternative for each filter, distinct candidate and signal-to-noise ratio."""

    def __init__(
        self, candidates: CosineModel, filters: tuple[tuple[float, ...], ...], has_rough_drift: bool
    ) -> None:
        excluded = [] if has_rough_drift else candidates.rough_drift_indices
        variances = np.delete(candidates.variances, excluded, axis=0)
        self.null_spectra = Spectra(variances)
        variances = variances[_select_distinct(self.null_spectra)].astype(np.float32)
        size = variances.shape[1]
        g = np.zeros((len(filters), size), np.float32)
        g[:, : len(filters[0])] = np.array(filters)[:, :size]
        cutoffs = np.minimum(g.sum(axis=1).round().astype(int), size - 1)
        # The axes are filter, candidate, signal-to-noise ratio and frequency.
        amplitudes = variances[:, cutoffs].T[..., None] * _SIGNAL_TO_NOISE_RATIOS
        signal_variances = amplitudes[..., None] * (g**2)[:, None, None]
        self.alternatives = Spectra((variances[:, None] + signal_variances).reshape(-1, size))
        self.prior = np.full(amplitudes[0].size, 1 / amplitudes[0].size, np.float32)

    def compute_log_ratios(self, coefficients: Array) -> Array:
        """Return log(mean alternative likelihood / maximum null likelihood): (m, n_steps)."""
        logs = self.alternatives.compute_loglikelihoods(coefficients)
        largest = logs.max(axis=1, keepdims=True)
        logs -= largest
        # The clip avoids slow subnormals.
        terms = np.exp(logs.clip(-60, 0, out=logs), out=logs).reshape(-1, len(self.prior))
        null = self.null_spectra.compute_loglikelihoods(coefficients).max(axis=1, keepdims=True)
        return np.log(terms @ self.prior).reshape(len(logs), -1) + (largest - null)


_build_likelihood_ratio = lru_cache(2)(_LikelihoodRatio)


def _select_distinct(spectra: Spectra) -> list[int]:
    """Greedily select candidates that are at least `_MIN_CANDIDATE_DISTANCE` apart."""
    logs = np.log(spectra.precisions)
    norms = np.vecdot(logs, logs)
    squared_distances = norms + norms[:, None] - 2 * logs @ logs.T
    selected: list[int] = []
    for index, is_near in enumerate(squared_distances < _MIN_CANDIDATE_DISTANCE**2 * logs.shape[1]):
        if not is_near[selected].any():
            selected.append(index)
    return selected


def _compute_logsumexp(logs: Array) -> Array:
    # Avoids importing scipy.special.
    largest = logs.max(axis=1)
    return largest + np.log(np.exp(logs - largest[:, None]).sum(axis=1))
