"""A completed test of a batch of responses, and the quantities derived from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.calibration.base import Calibration
from kernstop.inference.calibration.parametric import FamilyBootstrap
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.series import TrendSeries
from kernstop.inference.notes import Note, NoteKind
from kernstop.inference.null.model import NullFit, NullModel
from kernstop.inference.outcome import Outcome
from kernstop.inference.spectral_model import SpectralModel
from kernstop.inference.tolerances import TINY_FLOAT64

# Five units have 16 sign patterns up to a global sign, so no p-value is below 1/16 > 0.05.
_MIN_EFFECTIVE_UNITS = 6
# Heuristic: the warning about an undeclared series examines this many leading rows, and requires
# this lag-1 autocorrelation.
_AUTOCORRELATION_ROWS = 5000
_MIN_AUTOCORRELATION = 0.2


def _compute_autocorrelations(rows: Array) -> Array:
    """Return the lag-1 autocorrelation of each row."""
    centred = rows / (np.abs(rows).max(axis=1, keepdims=True) + TINY_FLOAT64)
    centred -= centred.mean(axis=1, keepdims=True)
    return np.vecdot(centred[:, 1:], centred[:, :-1]) / (np.vecdot(centred, centred) + TINY_FLOAT64)


class FittedNull(NamedTuple):
    """The null model and the noise model of one response, without a test."""

    null: NullModel
    null_fit: NullFit
    axes: Sequence[Axis]
    noise: Noise


@dataclass(frozen=True, eq=False)
class Fit:
    """The test of responses that share a spectral model and a calibration."""

    null: NullModel
    null_fit: NullFit
    axes: Sequence[Axis]
    calibration: Calibration
    sigma: Array  # converts `outcome.z` to the units of y
    sum_of_squares: Array  # of the whitened null residuals, in units of σ
    outcome: Outcome
    family_calibration: Calibration | None = None  # set if it gave the p-value instead

    @property
    def response_indices(self) -> Array:
        return self.null_fit.response_indices

    @property
    def model(self) -> SpectralModel:
        return self.calibration.model

    def take(self, positions: Array) -> Fit:
        """Return the test of the responses at the increasing `positions` in `response_indices`."""
        if len(positions) == len(self.response_indices):
            return self
        return replace(
            self,
            null_fit=self.null_fit.take(positions),
            sigma=self.sigma[positions],
            sum_of_squares=self.sum_of_squares[positions],
            outcome=self.outcome.take(positions),
        )

    def replace_pvalue(self, family_fit: Fit) -> Fit:
        """Return this fit with the p-value of `family_fit`, which tests the same responses."""
        other = family_fit.outcome
        names = ("pvalue", "is_bound", "resample_counts")
        outcome = replace(self.outcome, **{name: getattr(other, name) for name in names})
        return replace(self, outcome=outcome, family_calibration=family_fit.calibration)

    def format_calibration(self, resample_count: int) -> str:
        """Describe the calibration that gave the p-value."""
        return (self.family_calibration or self.calibration).format_description(resample_count)

    def compute_effect_sizes(self, variances: Array) -> Array:
        """Return the kernel fit's adjusted partial R², given the null `variances` of z."""
        if isinstance(self.model.noise, TrendSeries):
            # These variances are fitted to the trend itself, so subtracting them would cancel it.
            variances = np.ones_like(variances)
        explained_fractions = self.outcome.filters * (2 - self.outcome.filters)
        explained = np.vecdot(explained_fractions, self.outcome.z**2)
        null_mean = np.vecdot(explained_fractions, variances)
        dof = self.model.residual_dof
        remaining_dof = np.maximum(dof - explained_fractions.sum(axis=1), 1)
        return np.clip((explained - null_mean) / self.sum_of_squares * dof / remaining_dof, 0, 1)

    def compute_residuals(self) -> tuple[Array, Array]:
        """Return the residuals of the kernel fit and of the null fit, each (n_responses, n).

        Both are on the scale of `null_fit.residuals`: neither whitened nor Mallows-weighted.
        """
        model = self.model
        residuals = self.null_fit.residuals
        z = self.outcome.z * (self.sigma / self.null_fit.response_scale)[:, None]
        coefficients = self.outcome.filters * z
        if not model.noise.is_white:
            kernel_fit = model.untransformed_eigenvectors.combine(coefficients)
            kernel_fit += np.dot(
                model.transform(residuals) @ model.null_basis.T, model.untransformed_null_basis
            )
            return residuals - kernel_fit, residuals
        kernel_fit = model.spectrum.eigenvectors.combine(coefficients)
        if model.weights is None:
            return np.subtract(residuals, kernel_fit, out=kernel_fit), residuals
        return (model.compute_residuals(residuals) - kernel_fit) / model.weights, residuals

    def compute_fitted_values(self, y: Array, residuals: Array) -> Array:
        """Return the fitted values that leave `residuals`. `y` holds all original responses."""
        return self.null.compute_fitted_values(self.null_fit, y, residuals)

    def detect_autocorrelation(self, residuals: Array) -> Array:
        """Return whether both x and each row of `residuals` are autocorrelated in row order."""
        row_count = min(self.model.n, _AUTOCORRELATION_ROWS)
        threshold = max(_MIN_AUTOCORRELATION, 3 / np.sqrt(row_count))
        if _compute_autocorrelations(self.null.data.x[:, :row_count]).max() < threshold:
            return np.zeros(len(residuals), bool)
        return _compute_autocorrelations(residuals[:, :row_count]) > threshold

    def get_notes(self) -> list[Note]:
        """Return the notes that apply to every response of the batch."""
        notes = self.model.noise.notes
        unit_name = self.model.units.name
        if self.model.weights is not None:
            notes.append(Note(NoteKind.DOWNWEIGHTED, f"High-leverage {unit_name} count for less."))
        if self.calibration.is_wild and self._effective_unit_count < _MIN_EFFECTIVE_UNITS:
            count = self._effective_unit_count
            text = f"The test rests on {count} {unit_name}, too few to show even a large effect."
            notes.append(Note(NoteKind.FEW_UNITS, text))
        if type(self.calibration) is FamilyBootstrap:
            text = (
                "Each event counts as independent. If the counts are overdispersed, this p is too "
                "small: pass a label for each row as groups."
            )
            notes.append(Note(NoteKind.INDEPENDENT_TRIALS, text))
        return notes

    @property
    def min_pvalue(self) -> float:
        """The smallest p-value that the numbers of resamples and of sign patterns allow."""
        if self.calibration.is_wild:
            return max(self.outcome.min_pvalue, 2.0 ** (1 - self._effective_unit_count))
        return self.outcome.min_pvalue

    @cached_property
    def _effective_unit_count(self) -> int:
        """The number of units with an x other than the median."""
        median_index = self.model.n // 2
        differs = [axis.values != axis.sorted_values[median_index] for axis in self.axes]
        return int(np.count_nonzero(self.model.units.sum_by_unit(np.any(differs, axis=0))))


def select_largest_pvalues(fits: Sequence[Fit]) -> Iterator[Fit]:
    """Yield the parts of `fits` that hold each response's largest p-value. The last wins a tie."""
    if len(fits) == 1:
        yield from fits
        return
    largest: dict[int, tuple[float, int]] = {}
    for fit_index, fit in enumerate(fits):
        for response, pvalue in zip(fit.response_indices, fit.outcome.pvalue, strict=True):
            largest[response] = max(largest.get(response, (0, 0)), (pvalue, fit_index))
    for fit_index, fit in enumerate(fits):
        is_largest = [largest[response][1] == fit_index for response in fit.response_indices]
        if any(is_largest):
            yield fit.take(np.flatnonzero(is_largest))
