"""The times of a series: grid detection, gaps, and rows that share a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.factors import Features, Index
from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.units import Units, make_units

# The relative difference at which gaps count as equal. The lengths of months differ by a tenth.
GAP_TOLERANCE = 0.13
# The fraction of equal gaps that makes a grid. Two of five gaps between working days may be longer.
MIN_EQUAL_GAP_FRACTION = 0.6
# Times on no grid are rounded to this many steps a tick. A rounding error enters the innovations of
# a smooth x and a smooth y alike, in proportion to their slopes, and so correlates them.
OFF_GRID_STEPS_PER_TICK = 2**14
# Off the grid, sums over steps use the midpoint rule on lengths that grow by at most this factor.
QUADRATURE_GROWTH = 1.02
# The median gap of a longer series is estimated from about this many gaps.
GAP_SAMPLE_SIZE = 2000
# The longest gaps are shortened until there are at most this many ticks for each time.
MAX_TICKS_PER_TIME = 4


@dataclass(frozen=True, eq=False)
class Gaps:
    """The gaps between consecutive distinct times, in integer steps."""

    steps: Array
    steps_per_tick: int = 1

    @cached_property
    def lookup_table(self) -> tuple[Array, Array]:
        """Increasing lengths from 0, and the index among them of each time's preceding gap.

        The first time has index 0. On a grid, the lengths are consecutive integers.
        """
        steps = np.append(0, self.steps)
        if self.steps_per_tick == 1:
            return np.arange(steps.max() + 1), steps
        exponents = np.arange(np.log(steps.max()) / np.log(QUADRATURE_GROWTH))
        lengths = np.union1d(steps, (QUADRATURE_GROWTH**exponents).astype(np.intp))
        return lengths, np.searchsorted(lengths, steps)


def count_distinct_values(sorted_values: Array) -> int:
    """Return the number of distinct values in `sorted_values`."""
    return 1 + int(np.count_nonzero(sorted_values[1:] > sorted_values[:-1]))


def is_grid(sorted_values: Array) -> bool:
    """Return whether `sorted_values` are mostly evenly spaced, as months and working days are."""
    sample: Index = slice(None)
    if len(sorted_values) > GAP_SAMPLE_SIZE:
        sample = np.linspace(0, len(sorted_values) - 2, GAP_SAMPLE_SIZE).round().astype(np.intp)
    gaps = np.sort(sorted_values[1:][sample] - sorted_values[:-1][sample])
    median_gap = gaps[len(gaps) // 2]
    equal_count = np.count_nonzero(np.abs(gaps - median_gap) < GAP_TOLERANCE * median_gap)
    return bool(equal_count / len(gaps) >= MIN_EQUAL_GAP_FRACTION)


def _infer_tick(gaps: Array) -> tuple[float, bool]:
    """Return (tick, is_on_grid): a spacing that divides 90% of `gaps`, or else the median gap."""
    median_gap = np.quantile(gaps, 0.5, method="lower")
    for tick in median_gap / np.arange(1, 4):
        multiples = gaps / tick
        if np.mean(np.abs(multiples - multiples.round().clip(1)) < GAP_TOLERANCE) >= 0.9:
            return tick, True
    return median_gap, False


def whiten_ar1(values: Array, rho: float) -> Array:
    """Apply the Prais–Winsten (1954) transformation along the last axis of `values`."""
    whitened = values.copy()
    whitened[..., 1:] -= rho * values[..., :-1]
    whitened[..., 0] *= np.sqrt(1 - rho**2)
    return whitened


class Timeline:
    """The sorted times of n rows. Rows that share a time form a cluster, represented by its mean.

    A tick is the unit of time: the spacing of the grid on which the times lie, or the median gap.

    Attributes
    ----------
    count : int
        The number of distinct times, n_times.
    groups : ndarray of shape (n,) or None
        Each row's index among the distinct times, or None if there are no ties.
    """

    def __init__(self, times: Array) -> None:
        is_new_time = np.append(True, times[1:] > times[:-1])
        self.times = times
        self.count = int(np.count_nonzero(is_new_time))
        self.groups: Array | None = None
        if self.count < len(times):
            self.groups = np.cumsum(is_new_time) - 1
            self._group_starts = np.flatnonzero(is_new_time)
            self._group_sizes = np.diff(self._group_starts, append=len(times))

    @cached_property
    def units(self) -> Units:
        return make_units(self.groups, len(self.times))

    @cached_property
    def distinct(self) -> Timeline:
        """The timeline of the means by time."""
        return self if self.groups is None else Timeline(self.times[self._group_starts])

    @cached_property
    def _discretised_gaps(self) -> tuple[Array, Gaps]:
        """The gaps in whole ticks, and in steps."""
        gaps = np.diff(self.times if self.groups is None else self.times[self._group_starts])
        tick, is_on_grid = _infer_tick(gaps[:: 1 + len(gaps) // GAP_SAMPLE_SIZE])
        tick_gaps = (gaps / tick).round().clip(1, self.count).astype(np.intp)
        while tick_gaps.sum() > MAX_TICKS_PER_TIME * self.count:
            tick_gaps = tick_gaps.clip(1, tick_gaps.max() // 2)
        if is_on_grid:
            return tick_gaps, Gaps(tick_gaps)
        steps = (OFF_GRID_STEPS_PER_TICK * np.minimum(gaps / tick, tick_gaps + 0.5)).round().clip(1)
        return tick_gaps, Gaps(steps.astype(np.intp), OFF_GRID_STEPS_PER_TICK)

    @cached_property
    def ticks(self) -> Array:
        """The distinct times, in whole ticks from the first."""
        return np.append(0, self._discretised_gaps[0].cumsum())

    @property
    def gaps(self) -> Gaps:
        return self._discretised_gaps[1]

    @property
    def description(self) -> str:
        """A suffix for the description of a noise model."""
        return "" if self.groups is None else f", clustered at {self.count:,} distinct times"

    def is_increasing_in_time(self, values: Array) -> bool:
        """Return whether `values`, of shape (n,), are a strictly increasing function of time."""
        changes = np.diff(values)
        return bool(np.where(self.times[1:] > self.times[:-1], changes > 0, changes == 0).all())

    def average_by_time(self, values: Array) -> Array:
        """Average the rows at each time: shape (..., n) to (..., n_times)."""
        if self.groups is None:
            return values
        return np.add.reduceat(values, self._group_starts, axis=-1) / self._group_sizes

    def aggregate_null_basis(self, null: Array) -> Array:
        """Return an orthonormal basis, over the distinct times, for the orthonormal rows `null`.

        Only directions with more than half of their variance between times are kept.
        """
        if self.groups is None:
            return null
        means = self.average_by_time(null)
        between_fractions, directions = np.linalg.eigh(means * self._group_sizes @ means.T)
        return orthonormalise(directions[:, between_fractions > 0.5].T @ means)

    def filter_means(self, values: Array, transform: Callable[[Array], Array]) -> Array:
        """Apply `transform` to the means by time, and keep each row's deviation from its mean."""
        if self.groups is None:
            return transform(values)
        means = self.average_by_time(values)
        changes = (transform(means) - means).repeat(self._group_sizes, axis=-1)
        return np.add(changes, values, out=changes)

    def whiten_ar1_features(self, features: Features, rho: float) -> Features:
        """Apply `whiten_ar1` to the columns of `features`. Binned features stay binned."""
        if features.bin_index is None or features.row_scale is not None:
            columns = features.take().T
            return Features(self.filter_means(columns, lambda means: whiten_ar1(means, rho)).T)
        # Each bin needs two rows: its first time follows the previous bin, and the others follow
        # a time in the same bin.
        is_first = np.diff(features.bin_index, prepend=-1) > 0
        if self.groups is not None:
            is_first = is_first[self._group_starts][self.groups]
        table = features.table[:]
        stacked = np.vstack([(1 - rho) * table, whiten_ar1(table.T, rho).T])
        return Features(stacked, features.bin_index + len(table) * is_first)
