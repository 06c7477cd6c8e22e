"""The cells of a column of x, and the curves over them against which lack of fit is measured."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
lazy from scipy import optimize

from kernstop.inference.arrays import Array
from kernstop.inference.kernel.axis import Axis, find_bin_indices

# With fewer values, x is a treatment whose effect may have any shape: sign flips give no p-value
# below 1/64, and 19% of the orderings of 7 values have at most `_RUN_COUNT` monotone runs.
MIN_VALUES = 8
# Each is (terms per value of x, maximum), for a smooth curve and for a rough one (heuristic).
SMOOTH_TERMS = (1 / 3, 8)
ROUGH_TERMS = (2 / 3, 40)
# A constant, a line and two cosines: the fewest terms that include a peak.
_MIN_TERMS = 4
# Three monotone runs cover a threshold, a peak, one cycle, and a sigmoid less a line.
_RUN_COUNT = 3
# Bounds the cost of the search for the runs, which is quadratic in this number.
_MAX_RUN_BOUNDARIES = 15


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell holds the rows with one value of a column and one level of `by`."""

    row_values: Array
    values: Array  # distinct and increasing
    by: Array | None

    @cached_property
    def value_indices(self) -> Array:
        """Each row's index into `values`."""
        return find_bin_indices(self.values[1:], self.row_values)

    @cached_property
    def _encoding(self) -> tuple[Array, Array]:
        """Each cell's code, level × value count + value index, and each row's cell index."""
        if self.by is None:
            return np.arange(len(self.values)), self.value_indices
        codes, indices = np.unique_inverse(self.by * len(self.values) + self.value_indices)
        return codes, indices

    @property
    def count(self) -> int:
        return len(self._encoding[0])

    @property
    def indices(self) -> Array:
        """Each row's cell. Cells are sorted by level, and then by value."""
        return self._encoding[1]

    def build_curves(self, terms_per_value: float, max_terms: int) -> Array:
        """Return a line and cosines of the ranks for each level of `by`: (n_terms, n_cells)."""
        levels, value_indices = np.divmod(self._encoding[0], len(self.values))
        scaled_values = Axis(self.values, "range").compute_range_points(None)[value_indices]
        curves = []
        for level in np.unique(levels):
            in_level = levels == level
            count = np.count_nonzero(in_level)
            ranks = (in_level.cumsum() - 0.5) / count
            cosine_count = np.clip(int(count * terms_per_value), _MIN_TERMS, max_terms) - 1
            cosines = np.cos(np.pi * np.outer(np.arange(cosine_count), ranks))
            curves.append(np.vstack([cosines, scaled_values]) * in_level)
        return np.vstack(curves)

    def build_cubics(self) -> Array:
        """Return a cubic in the ranks for each level of `by`: (n_terms, n_cells)."""
        levels, value_indices = np.divmod(self._encoding[0], len(self.values))
        powers = np.vander(value_indices / len(self.values) - 0.5, 4).T
        return np.vstack([powers * (levels == level) for level in np.unique(levels)])

    def build_monotone_blocks(self, means: Array, weights: Array) -> Array:
        """Return indicators of the constant blocks of a piecewise monotone fit to the cell `means`.

        The shape is (n_blocks, n_cells). Each level of `by` has its own fit.
        """
        levels = self._encoding[0] // len(self.values)
        is_start = np.zeros(self.count, bool)
        for level in np.unique(levels):
            indices = np.flatnonzero(levels == level)
            is_start[indices[_find_block_starts(means[indices], weights[indices])]] = True
        labels = is_start.cumsum() - 1
        return labels == np.arange(labels[-1] + 1)[:, None]


def _find_block_starts(means: Array, weights: Array) -> Array:
    """Return where the blocks of the least-squares fit with `_RUN_COUNT` monotone runs start."""
    count = len(means)
    if count < MIN_VALUES:
        return np.arange(count)

    @cache
    def fit_run(start: int, stop: int, increasing: bool) -> tuple[float, list[int]]:
        if start == stop:
            return 0.0, []
        run = slice(start, stop)
        fit = optimize.isotonic_regression(means[run], weights=weights[run], increasing=increasing)
        return float(weights[run] @ (means[run] - fit.x) ** 2), (start + fit.blocks[:-1]).tolist()

    boundaries = np.linspace(0, count, min(count + 1, _MAX_RUN_BOUNDARIES)).round().astype(int)
    boundaries = np.union1d(boundaries, [means.argmin(), means.argmax()])
    candidates = (
        [
            fit_run(start, stop, run_index % 2 == parity)
            for run_index, (start, stop) in enumerate(pairwise((0, *inner_boundaries, count)))
        ]
        for inner_boundaries in combinations_with_replacement(boundaries.tolist(), _RUN_COUNT - 1)
        for parity in (0, 1)
    )
    best_runs = min(candidates, key=lambda runs: sum(error for error, _ in runs))
    return np.array([start for _, starts in best_runs for start in starts])
