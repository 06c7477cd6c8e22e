"""Noise models for rows that are a time series."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.factors import Basis
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.cosine_model import CosineModel
from kernstop.inference.noise.timeseries.process_family import ProcessFamily
from kernstop.inference.notes import Note, NoteKind

# Whitened features cannot be binned, so this bounds the memory of their dense matrix.
MAX_WHITENED_ROWS = 10**6
# A drop of ½ from the maximum log likelihood corresponds to one standard error.
PLAUSIBLE_LOGLIKELIHOOD_DROP = 0.5
STRONG_CORRELATION_NOTE = Note(
    NoteKind.STRONG_CORRELATION,
    "Noise this correlated can hide a signal. Adjust for any weekly or seasonal cycle.",
)


@dataclass(frozen=True)
class Series(Noise):
    """Serially correlated noise, whitened at the candidate process that REML selects."""

    candidates: ProcessFamily
    candidate_index: int = 0  # 0 is white noise

    def fit(self, residuals: Array) -> list[Noise]:
        series = self.candidates.timeline.average_by_time(residuals)
        indices = self.candidates.select_candidates(series)
        return [replace(self, candidate_index=index) for index in indices.tolist()]

    @property
    def is_white(self) -> bool:
        return self.candidate_index == 0

    def whiten(self, values: Array) -> Array:
        if self.is_white:
            return values
        return self.candidates.timeline.filter_means(values, self._whitener)

    def whiten_means(self, series: Array) -> Array:
        """Whiten the means by time, of shape (..., n_times)."""
        return series if self.is_white else self._whitener(series)

    @cached_property
    def _whitener(self) -> Callable[[Array], Array]:
        return self.candidates.build_whitener(self.candidate_index)

    @property
    def whitened_sd(self) -> float:
        return self.candidates.invertible[self.candidate_index].whitened_sd

    @property
    def description(self) -> str:
        text = f"serial, best described as {self.candidates[self.candidate_index].description}"
        return text + self.candidates.timeline.description

    @property
    def is_persistent(self) -> bool:
        """Whether the correlation is strong enough to cost much power."""
        return self.candidates[self.candidate_index].is_persistent

    @property
    def notes(self) -> list[Note]:
        return [STRONG_CORRELATION_NOTE] if self.is_persistent else []


@dataclass(frozen=True)
class TrendSeries(Series):
    """A series whose x is its time. It is not whitened: the calibration uses its covariance."""

    candidates: CosineModel

    is_white = True

    @property
    def max_df(self) -> float:
        # Heuristic: the higher frequencies are left to identify the noise.
        time_count = self.candidates.timeline.count
        return max(time_count / 6, min(8, time_count / 3))

    def compute_covariance(self, basis: Basis, residuals: Array) -> Array:
        """Return the covariance of the coefficients on `basis`, of shape (n_responses, rank, rank).

        Maximum likelihood understates persistence. So among the candidates about as likely as the
        fitted one, this takes that with the largest variance at the lowest frequency.
        """
        family = self.candidates
        coefficients = family.compute_coefficients(family.timeline.average_by_time(residuals))
        loglikelihoods = family.spectra.compute_loglikelihoods(coefficients)
        differences = loglikelihoods - loglikelihoods[:, [self.candidate_index]]
        is_plausible = np.abs(differences) <= PLAUSIBLE_LOGLIKELIHOOD_DROP
        scales = coefficients**2 @ (1 / family.variances.T) / coefficients.shape[1]
        variances = np.where(is_plausible, scales * family.variances[:, 0], 0)
        indices = variances.argmax(axis=1).tolist()
        unscaled = {index: family.compute_basis_covariance(index, basis) for index in set(indices)}
        return np.array([scales[row, index] * unscaled[index] for row, index in enumerate(indices)])
