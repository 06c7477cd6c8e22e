"""Forward selection, by score tests on bins, of step and power terms beside a covariate's spline.

A target is a variable whose dependence on the covariate is to be captured: a transform of x or of
the residuals of y. `targets` has shape (n_targets, n). The constants here are heuristic.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.null.splines import Spline

_MAX_TERMS_PER_SEARCH = 12
# A search may exceed the term budget by this many terms, with this extra χ² penalty.
_MAX_EXCESS_TERMS = 2
_EXCESS_TERM_PENALTY = 3
# A step that isolates fewer rows, or has a smaller residual sum of squares, would interpolate them.
_MIN_SEGMENT_ROWS = 5
_MIN_STEP_SQUARES = 0.05
# A power term is collinear if its residual sum of squares is below this fraction of its total.
_COLLINEAR_FRACTION = 1e-7


class CandidateScores(NamedTuple):
    """Score tests of the candidates. A gain is a χ² statistic minus a multiplicity penalty."""

    step_gains: Array  # (n_targets, n_bins), for a step after each bin
    power_gains: Array  # (n_targets, n_power_terms)
    cusums: Array  # (n_targets, n_bins): cumulative sums of the residuals
    lack_of_fit: Array  # (n_targets,): the standardised between-bin χ² of the current terms


@dataclass(frozen=True, eq=False)
class Selection:
    """One covariate's spline and its selected terms, each of shape (n,)."""

    spline: Spline
    steps: tuple[Array, ...] = ()  # indicators of the rows above a threshold
    power_terms: tuple[Array, ...] = ()  # fractional polynomials
    piecewise_terms: tuple[Array, ...] = ()  # posterior means of piecewise linear functions
    excluded: tuple[int, ...] = ()  # indices of the candidates that have been tried

    @property
    def terms(self) -> tuple[Array, ...]:
        return self.steps + self.power_terms + self.piecewise_terms

    @cached_property
    def _sqrt_counts(self) -> Array:
        return np.sqrt(self.spline.bins.counts)

    def _sum_by_bin(self, variables: Array | tuple[Array, ...]) -> Array:
        """Return the coordinates of `variables` in the orthonormal basis of bin indicators."""
        sums = [np.bincount(self.spline.bins.bin_index, variable) for variable in variables]
        return np.array(sums) / self._sqrt_counts

    @cached_property
    def _basis(self) -> Array:
        if not self.terms:
            return self.spline.bin_basis
        return orthonormalise(np.vstack([self.spline.bin_basis, self._sum_by_bin(self.terms)]))

    @cached_property
    def _candidates(self) -> tuple[Array, Array, Array]:
        """The residualised power terms; each candidate's inverse sum of squares; its penalty.

        Candidates are the steps, then the power terms. The penalty is 2 log(number of steps + 1),
        as in the risk inflation criterion (Foster and George, 1994), and infinite if ineligible.
        """
        sqrt_counts = self._sqrt_counts
        rows_below = self.spline.bins.counts.cumsum()
        n = rows_below[-1]
        step_squares = rows_below - np.square((self._basis * sqrt_counts).cumsum(axis=1)).sum(0)
        is_eligible_step = step_squares > _MIN_STEP_SQUARES
        is_eligible_step &= np.minimum(rows_below, n - rows_below) >= _MIN_SEGMENT_ROWS

        polynomials = self.spline.fractional_polynomials
        powers = polynomials.evaluate_all(self.spline.bins.means) * sqrt_counts
        powers -= np.outer(powers @ sqrt_counts / n, sqrt_counts)
        power_residuals = powers - powers @ self._basis.T @ self._basis
        power_squares = np.vecdot(power_residuals, power_residuals)
        is_eligible_power = power_squares > _COLLINEAR_FRACTION * np.vecdot(powers, powers)

        is_eligible = np.append(is_eligible_step, is_eligible_power)
        is_eligible[list(self.excluded)] = False
        bin_count = len(step_squares)
        penalties = np.full(len(is_eligible), 2 * np.log(1 + is_eligible[:bin_count].sum()))
        # The log of a skewed variable is plausible a priori, so it has no penalty.
        penalties[bin_count + polynomials.symmetrising_indices] = 0
        penalties[~is_eligible] = np.inf
        squares = np.where(is_eligible, np.append(step_squares, power_squares), 1)
        return power_residuals, 1 / squares, penalties

    def compute_residuals(self, targets: Array) -> Array:
        """Subtract the fit of `targets` on the terms, taken as constant within each bin."""
        fitted = self._sum_by_bin(targets) @ self._basis.T @ self._basis / self._sqrt_counts
        return targets - fitted.take(self.spline.bins.bin_index, axis=1)

    def compute_explained_squares(self, target: Array) -> tuple[float, float]:
        """Return the sums of squares of `target`, (n,), that the spline and its bins explain."""
        (sums,) = self._sum_by_bin((target - target.mean(),))
        return float(np.square(self.spline.bin_basis @ sums).sum()), float(sums @ sums)

    def score_candidates(self, targets: Array, design_effects: Array) -> CandidateScores:
        """Test every candidate on every target, with variances inflated by `design_effects`."""
        power_residuals, inverse_squares, penalties = self._candidates
        sums = self._sum_by_bin(targets)
        bin_count = sums.shape[1]
        residuals = project_off(self._basis, sums)
        between_squares = np.vecdot(residuals, residuals)
        within_squares = np.vecdot(targets, targets) - np.vecdot(sums, sums)
        residual_dof = targets.shape[1] - len(self._basis)
        variances = design_effects * (within_squares + between_squares) / residual_dof + 1e-9

        cusums = (residuals * self._sqrt_counts).cumsum(axis=1)
        scores = np.hstack([cusums, residuals @ power_residuals.T])
        gains = scores**2 * inverse_squares / variances[:, None] - penalties
        between_dof = max(1, bin_count - len(self._basis))
        null_sd = np.sqrt(2 * between_dof * max(1 - between_dof / residual_dof, 0.1))
        lack_of_fit = (between_squares / variances - between_dof) / null_sd
        return CandidateScores(gains[:, :bin_count], gains[:, bin_count:], cusums, lack_of_fit)

    def add_terms(
        self, targets: Array, design_effects: Array, primary_count: int, min_gain: float
    ) -> tuple[Self, float]:
        """Add the best candidate repeatedly, while its gain on some target reaches `min_gain`.

        Returns the new selection and its largest lack of fit. Steps and the lack of fit use only
        the first `primary_count` targets; power terms use all.
        """
        budget = max(self.spline.max_df - self.spline.df, len(self.terms))
        max_terms = min(budget + _MAX_EXCESS_TERMS, len(self.terms) + _MAX_TERMS_PER_SEARCH)
        selection = self
        while True:
            scores = selection.score_candidates(targets, design_effects)
            step_gains = scores.step_gains[:primary_count]
            gains = np.append(step_gains.max(axis=0), scores.power_gains.max(axis=0))
            best = int(gains.argmax())
            penalty = _EXCESS_TERM_PENALTY if len(selection.terms) >= budget else 0
            if len(selection.terms) >= max_terms or gains[best] < min_gain + penalty:
                return selection, float(scores.lack_of_fit[:primary_count].max())
            selection = replace(selection, excluded=(*selection.excluded, best))
            bin_count = step_gains.shape[1]
            if best < bin_count:
                row = step_gains[:, best].argmax()
                selection = selection._add_step(best, targets[row] * scores.cusums[row, best])
            else:
                polynomials = self.spline.fractional_polynomials
                term = polynomials.evaluate_term(best - bin_count, self.spline.values)
                selection = replace(selection, power_terms=(*selection.power_terms, term))

    def double_spline_df(self) -> Self:
        """Return the selection with twice the spline's `base_df`, up to its `max_df`."""
        base_df = min(2 * self.spline.base_df, self.spline.max_df)
        return replace(self, spline=replace(self.spline, base_df=base_df), excluded=())

    def _add_step(self, bin_index: int, target: Array) -> Self:
        """Add a step where `target` decreases, unless it would create too short a segment."""
        step = self.spline.values > _locate_change_point(self.spline, target, bin_index)
        boundaries = np.array([0, len(step), *map(np.count_nonzero, self.steps)])
        if np.abs(boundaries - np.count_nonzero(step)).min() < _MIN_SEGMENT_ROWS:
            return self
        return replace(self, steps=(*self.steps, step))


def _locate_change_point(spline: Spline, target: Array, bin_index: int) -> float:
    """Return the covariate value that maximises the standardised CUSUM in the four nearest bins."""
    row_bins = spline.bins.bin_index
    rows = np.flatnonzero((row_bins >= bin_index - 1) & (row_bins <= bin_index + 2))
    values, _, inverse_indices, counts = np.unique_all(spline.values[rows])
    cusums = np.bincount(inverse_indices, target[rows] - target[rows].mean()).cumsum()[:-1]
    rows_below = counts.cumsum()[:-1]
    return values[(cusums / np.sqrt(rows_below * (len(rows) - rows_below))).argmax()]
