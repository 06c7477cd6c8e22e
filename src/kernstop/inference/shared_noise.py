"""Detects noise that is shared by the rows with one value of x, such as the pupils of a school.

Such noise makes the mean residuals at the values of x scatter around any smooth curve. The
lack-of-fit test here compares that scatter with its distribution under sign flips of the
independent units, so it allows unequal variances, weights and clusters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
lazy from scipy import sparse, special

from kernstop.inference.arrays import Array, is_constant_within
from kernstop.inference.cells import MIN_VALUES, ROUGH_TERMS, SMOOTH_TERMS, Cells
from kernstop.inference.dataset import Dataset
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.linalg.least_squares import compute_leverages, orthonormalise, project_off
from kernstop.inference.noise.base import Noise
from kernstop.inference.notes import Note, NoteKind
from kernstop.inference.null.design import NullDesign
from kernstop.inference.null.model import NullFit
from kernstop.inference.tolerances import LEVERAGE_TOLERANCE, TINY_FLOAT64

# Heuristic: sign flips of fewer values have little power, so those are clustered only if their
# means fit no piecewise monotone curve either.
_MIN_SMOOTH_VALUES = 15
# Heuristic: a gap of this many median gaps is rare among random times, and exceeds a weekend.
_MIN_BREAK_RATIO = 10
# Heuristic: with fewer units per value, shared noise adds little to the variance of a score.
_MIN_UNITS_PER_VALUE = 1.2
# Levels of the lack-of-fit test, tuned on 20 to 60 values with design effects from 1 to 8. The
# first keeps the size below 0.075 for weak shared noise too, and costs up to 8 points of power if
# there is none. The second is for ties from rounding, such as ages, where shared noise is rare.
_SHARED_X_LEVEL = 0.2
_ROUNDED_X_LEVEL = 0.025
# The level of the test of that piecewise monotone curve, tuned on 8 to 14 values.
_MONOTONE_LEVEL = 0.05
# Shared noise is taken for a step, or for a rough curve, with at most this probability each.
_EXTENSION_LEVEL = 0.005
# A lack of fit below this fraction of the cells' sum of squares is rounding error.
_ROUNDING_FRACTION = 1e-20


@dataclass(frozen=True)
class SharedNoise(Noise):
    """Independent clusters, one for each value of the column `x_name`."""

    x_name: str

    @property
    def description(self) -> str:
        return (
            f"clustered at {self.units.count:,} distinct values of {self.x_name}, "
            "variance may be unequal"
        )

    @property
    def notes(self) -> list[Note]:
        text = (
            f"Rows with the same {self.x_name} may share noise: their means scatter around a "
            "smooth curve by more than expected. So each value counts as one group."
        )
        return [Note(NoteKind.SHARED_NOISE, text)]


@dataclass(frozen=True, eq=False)
class TiedColumn:
    """A column of x, or the seasons of a series, whose values are repeated in different units.

    A subcell holds the rows of one unit within a cell.
    """

    data: Dataset
    name: str
    cells: Cells
    is_season: bool = False

    @property
    def contains_groups(self) -> bool:
        """Whether each declared group, if there are any, has a single value of the column."""
        groups = self.data.groups
        return groups is None or is_constant_within(self.cells.value_indices, groups)

    @cached_property
    def _subcells(self) -> tuple[Array, Array, Array]:
        """Each subcell's group and cell, and each row's subcell. It requires `data.groups`."""
        assert self.data.groups is not None
        pairs, indices = np.unique_inverse(self.data.groups * self.cells.count + self.cells.indices)
        groups, cells = np.divmod(pairs, self.cells.count)
        return groups, cells, indices

    @property
    def has_enough_repeats(self) -> bool:
        """Whether enough cells contain several units."""
        unit_counts = np.bincount(
            self.cells.indices if self.data.groups is None else self._subcells[1]
        )
        return bool(
            np.count_nonzero(unit_counts > 1) >= MIN_VALUES
            and unit_counts.mean() >= _MIN_UNITS_PER_VALUE
        )

    @cached_property
    def _significance_level(self) -> float:
        """The level of the lack-of-fit test, which is lower if rounding explains the ties."""
        groups = self.data.groups
        value_count = len(self.cells.values)
        is_panel = (
            groups is not None and 2 * len(self._subcells[0]) > (groups.max() + 1) * value_count
        )
        # At least half of the gaps equal the smallest, up to rounding error.
        gaps = np.diff(self.cells.values / 2)
        is_rounded = np.median(gaps) < 1.01 * gaps.min()
        return (
            _ROUNDED_X_LEVEL if is_rounded and not (is_panel or self.is_season) else _SHARED_X_LEVEL
        )

    def detect_shared_noise(self, fit: NullFit) -> Array:
        """Return, for each response, whether its cell means fit no smooth curve or step."""
        cells = self.cells.indices
        sqrt_weights = fit.design.sqrt_weights
        sqrt_weights = np.ones(self.data.n) if sqrt_weights is None else sqrt_weights
        cell_norms = np.sqrt(np.bincount(cells, sqrt_weights**2)) + TINY_FLOAT64
        loadings = sqrt_weights / cell_norms[cells]  # a unit vector for each cell
        cell_terms = _find_cell_terms(fit.design, loadings, cells)
        curves = self.cells.build_curves(*SMOOTH_TERMS) * cell_norms
        basis = orthonormalise(np.vstack([curves, cell_terms]))
        scores = fit.residuals * loadings
        shares = loadings**2
        if self.data.groups is not None:
            _, cells, subcell_indices = self._subcells
            scores = _sum_by_label(scores, subcell_indices)
            shares = np.bincount(subcell_indices, shares)

        level = self._significance_level
        is_shared = self._test_lack_of_fit(scores, shares, cells, basis, level)
        if is_shared.any():
            curves = self.cells.build_curves(*ROUGH_TERMS) * cell_norms
            rough_basis = orthonormalise(np.vstack([basis, curves]))
        for row in np.flatnonzero(is_shared):
            cell_scores = np.bincount(cells, scores[row])
            is_shared[row] = all(
                self._test_lack_of_fit(scores[[row]], shares, cells, extended, level)[0]
                for extended in _select_extensions(cell_scores, cell_norms, basis, rough_basis)
            )
            if is_shared[row] and self._has_few_values:
                means = cell_scores / cell_norms
                blocks = self.cells.build_monotone_blocks(means, cell_norms**2 + TINY_FLOAT64)
                extended = orthonormalise(np.vstack([blocks * cell_norms, cell_terms]))
                (is_shared[row],) = self._test_lack_of_fit(
                    scores[[row]], shares, cells, extended, _MONOTONE_LEVEL
                )
        return is_shared

    @property
    def _has_few_values(self) -> bool:
        return len(self.cells.values) < _MIN_SMOOTH_VALUES and not self.is_season

    def _test_lack_of_fit(
        self, scores: Array, shares: Array, cells: Array, basis: Array, level: float
    ) -> Array:
        """Return whether the cell sums of `scores` (n_responses, n_subcells) depart from `basis`.

        `cells` holds each subcell's cell, and `shares` its fraction of that cell's weight.
        """
        if len(basis) == self.cells.count:
            return np.zeros(len(scores), bool)
        cell_scores = _sum_by_label(scores, cells)
        lack_of_fit = project_off(basis, cell_scores)
        # The scores of the residuals from the fitted curve, with the HC2 correction.
        scores = scores - shares * (cell_scores - lack_of_fit)[:, cells]
        complements = 1 - shares * compute_leverages(basis)[cells]
        scores /= np.sqrt(np.maximum(complements, LEVERAGE_TOLERANCE))
        if self.data.groups is None:
            mean, variance = _compute_row_moments(scores, cells, basis)
        else:
            matrices = (sparse.csr_array((row, self._subcells[:2])) for row in scores)
            mean, variance = np.transpose([_compute_group_moments(m, basis) for m in matrices])
        critical_values = _compute_critical_values(mean, variance, level)
        rounding_errors = _ROUNDING_FRACTION * np.vecdot(cell_scores, cell_scores)
        return np.vecdot(lack_of_fit, lack_of_fit) > critical_values + rounding_errors


def find_tied_columns(data: Dataset, axes: Sequence[Axis]) -> list[TiedColumn]:
    """Return the columns of x that have enough repeated values for the lack-of-fit test."""
    columns = []
    for column, axis in enumerate(axes):
        values = axis.sorted_values
        is_new = values[1:] > values[:-1]
        if MIN_VALUES <= 1 + np.count_nonzero(is_new) <= data.n / _MIN_UNITS_PER_VALUE:
            name = data.x_names[column] if data.x_names else "x"
            cells = Cells(axis.values, values[np.append(True, is_new)], data.by)
            columns.append(TiedColumn(data, name, cells))
    return [column for column in columns if column.has_enough_repeats]


def find_seasons(data: Dataset, times: Array) -> list[TiedColumn]:
    """Return the seasons of a series with sorted `times`, such as each year's July, if it has any.

    A season is a run of times whose distance from the next run exceeds its duration. A level that
    is drawn anew for each season has a longer memory than the series models allow.
    """
    gaps = np.diff(times)
    is_break = gaps > _MIN_BREAK_RATIO * np.median(gaps[gaps > 0])
    starts = times[np.append(True, is_break)]
    if data.by is not None or len(starts) < MIN_VALUES:
        return []
    durations = times[np.append(is_break, True)] - starts
    if np.median(gaps[is_break]) < np.median(durations):
        return []
    season_starts = starts[np.append(0, is_break.cumsum())]
    return [TiedColumn(data, "season", Cells(season_starts, starts, None), is_season=True)]


def _sum_by_label(values: Array, labels: Array) -> Array:
    """Sum each row of `values` (m, n) by `labels` (n,), to shape (m, n_labels)."""
    return np.array([np.bincount(labels, row) for row in values])


def _find_cell_terms(design: NullDesign, loadings: Array, cells: Array) -> Array:
    """Return the null terms that vary mostly between cells, as rows over the cells."""
    if not len(design.basis):
        return np.empty((0, cells.max() + 1))
    cell_terms = _sum_by_label(design.basis * loadings, cells)
    _, singular_values, vectors = np.linalg.svd(cell_terms, full_matrices=False)
    return vectors[singular_values**2 > 0.5]


def _select_extensions(
    cell_scores: Array, cell_norms: Array, basis: Array, rough_basis: Array
) -> Iterator[Array]:
    """Yield `basis` plus the best step, and `rough_basis`, each if an F test prefers it to `basis`.

    The test's error term is the remaining scatter of the cells, so shared noise does not bias it.
    """
    cell_count = len(cell_scores)
    residuals = project_off(basis, cell_scores)
    step_norms = np.cumsum(cell_norms**2)
    complements = step_norms - np.square(np.cumsum(basis * cell_norms, axis=1)).sum(axis=0)
    complements = np.maximum(complements, LEVERAGE_TOLERANCE * step_norms[-1])
    best_index = np.argmax(np.cumsum(residuals * cell_norms) ** 2 / complements)
    step = cell_norms * (np.arange(cell_count) <= best_index)
    step_basis = orthonormalise(np.vstack([basis, step]))
    for extended, candidate_count in (step_basis, cell_count - 1), (rough_basis, 1):
        added_dof = len(extended) - len(basis)
        residual_dof = cell_count - len(extended)
        if min(added_dof, residual_dof) < 1:
            continue
        # Under the null hypothesis of the F test, this fraction has a beta distribution.
        fraction = np.square(project_off(extended, residuals)).sum() / (residuals @ residuals)
        pvalue = special.betainc(residual_dof / 2, added_dof / 2, min(fraction, 1))
        if pvalue * candidate_count < _EXTENSION_LEVEL:
            yield extended


def _compute_group_moments(scores: sparse.csr_array, basis: Array) -> tuple[float, float]:
    """Return the mean and variance of ‖Σ ±s‖² under random signs.

    The vectors s are the rows of `scores` (n_groups, n_cells), projected off `basis`. With G their
    Gram matrix, the mean is its trace, and the variance is twice its off-diagonal sum of squares.
    """
    smooth = scores @ basis.T
    diagonal = scores.power(2).sum(axis=1) - np.vecdot(smooth, smooth)
    gram = scores @ scores.T if scores.shape[0] < scores.shape[1] else scores.T @ scores
    squared_norm = gram.power(2).sum() - 2 * np.square(scores.T @ smooth).sum()
    squared_norm += np.square(smooth.T @ smooth).sum()
    return diagonal.sum(), 2 * (squared_norm - diagonal @ diagonal)


def _compute_row_moments(scores: Array, cells: Array, basis: Array) -> tuple[Array, Array]:
    """Return `_compute_group_moments` in closed form, for groups of one row and all responses."""
    leverages = compute_leverages(basis)
    squares = scores**2
    cell_squares = _sum_by_label(squares, cells)
    smooth_norms = [np.square((basis * row) @ basis.T).sum() for row in cell_squares]
    squared_norms = cell_squares**2 @ (1 - 2 * leverages) + smooth_norms
    diagonal_norms = _sum_by_label(squares**2, cells) @ (1 - leverages) ** 2
    return cell_squares @ (1 - leverages), 2 * (squared_norms - diagonal_norms)


def _compute_critical_values(mean: Array, variance: Array, level: float) -> Array:
    """Return the upper `level` quantiles of scaled χ² variables (Wilson and Hilferty, 1931)."""
    cube_root_variance = np.maximum(variance, 0) / (9 * mean**2 + TINY_FLOAT64)
    z = NormalDist().inv_cdf(1 - level)
    return mean * (1 - cube_root_variance + z * np.sqrt(cube_root_variance)) ** 3
