"""Selection of a noise process by REML. A `series` has shape (n_responses, n_times)."""

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.timeseries.likelihood import (
    compute_reml_from_products,
    compute_whittle_loglikelihoods,
)
from kernstop.inference.noise.timeseries.processes import (
    HURST_EXPONENTS,
    TIME_CONSTANT_RATIO,
    LongMemory,
    MovingAverage,
    Process,
    build_process_grid,
)
from kernstop.inference.noise.timeseries.timeline import Gaps, Timeline
from kernstop.inference.noise.timeseries.whitening import Whitener

# The shortlist has max(MIN_SHORTLIST, SHORTLIST_BUDGET // n_times) candidates. An exact likelihood
# costs one pass over the series, and Whittle's approximation is least accurate on short ones.
SHORTLIST_BUDGET = 2000
MIN_SHORTLIST = 3
# A candidate is excluded if its log likelihood without the lowest frequencies is this far below the
# maximum, because its fit then depends on what may be signal. Heuristic.
MAX_LOGLIKELIHOOD_DEFICIT = 5
MIN_RESIDUAL_DOF = 4
# A random walk that exceeds the added white noise on this many cosine frequencies is too rough to
# be a smooth trend, so the caps do not exclude it. Tuned on the seven signals at n = 200.
MIN_CROSSOVER_INDEX = 32
# With a crossover above this fraction of the frequencies, AR(2) describes the sum. Heuristic.
MAX_CROSSOVER_FRACTION = 0.6
# For Gaussian noise, the median absolute difference is 0.67 times the root mean square. Heuristic.
MAX_SPARSE_RATIO = 0.35
# On this many block means, a rough drift dominates at least half of the frequencies.
SHIFT_BLOCK_COUNT = 2 * MIN_CROSSOVER_INDEX
# About 2.5 standard errors of the lag-1 autocorrelation of that many independent means.
MAX_SHIFT_AUTOCORRELATION = 0.3


def build_rough_drifts(tick_count: int) -> list[Process]:
    """Return the sums of a random walk and white noise that can be distinguished from a trend.

    The two spectra cross at a cosine frequency whose index is at least `MIN_CROSSOVER_INDEX`.
    """
    rho = float(np.exp(-1 / (3 * tick_count)))
    low, high = np.log([MIN_CROSSOVER_INDEX / tick_count, MAX_CROSSOVER_FRACTION]).tolist()
    crossovers = np.pi * np.exp(np.arange(low, high, np.log(TIME_CONSTANT_RATIO)))
    variances = (1 - rho**2) / ((1 - rho) ** 2 + 4 * rho * np.sin(crossovers / 2) ** 2)
    return [Process(rho, 0.0, variance) for variance in variances.tolist()]


def has_sparse_differences(series: Array) -> Array:
    """Return whether a few first or second differences dominate, as at jumps and kinks."""
    is_sparse = np.zeros(len(series), bool)
    for order in (1, 2):
        squares = np.diff(series, order) ** 2
        is_sparse |= np.median(squares, axis=1) <= MAX_SPARSE_RATIO**2 * squares.mean(axis=1)
    return is_sparse


def is_single_level_shift(series: Array) -> Array:
    """Return whether the block means are uncorrelated around their least-squares level shift."""
    count = min(SHIFT_BLOCK_COUNT, series.shape[1])
    edges = np.arange(count + 1) * series.shape[1] // count
    means = np.add.reduceat(series, edges[:-1], axis=1) / np.diff(edges)
    means -= means.mean(axis=1, keepdims=True)
    shifts = np.tri(count - 1, count)
    shifts -= shifts.mean(axis=1, keepdims=True)
    shifts /= np.linalg.norm(shifts, axis=1, keepdims=True)
    best = shifts[np.abs(means @ shifts.T).argmax(axis=1)]
    residuals = means - np.vecdot(means, best)[:, None] * best
    lagged_products = np.vecdot(residuals[:, 1:], residuals[:, :-1])
    return lagged_products < MAX_SHIFT_AUTOCORRELATION * np.vecdot(residuals, residuals)


class ProcessFamily:
    """The candidate noise processes for one timeline and one null model.

    Parameters
    ----------
    timeline : Timeline
        The times of the rows.
    null : ndarray of shape (n_terms, n)
        The null model's orthonormal basis.
    capped : bool
        Whether to exclude the processes that cannot be distinguished from a smooth trend.
    block_size : int
        If positive, long memory and drifts that outlast this many ticks are excluded, because
        `LongSeries` fits them to the block means.
    """

    shortlist_budget = SHORTLIST_BUDGET

    def __init__(
        self, timeline: Timeline, null: Array, *, capped: bool, block_size: int = 0
    ) -> None:
        self.timeline = timeline
        self.null = timeline.aggregate_null_basis(null)
        self.capped = capped
        self.dof = timeline.count - len(self.null)
        if self.dof < MIN_RESIDUAL_DOF:
            raise ValueError(
                f"too few times: residual degrees of freedom must be at least {MIN_RESIDUAL_DOF} "
                f"to estimate the autocorrelation; got {self.dof} from {timeline.count} times"
            )
        tick_count = int(timeline.ticks[-1]) + 1
        self.processes = build_process_grid(timeline.count, tick_count, capped=capped)
        self._rough_drifts = build_rough_drifts(tick_count) if capped else []
        self.processes += self._rough_drifts
        self.long_memory = [LongMemory(hurst, tick_count) for hurst in HURST_EXPONENTS]
        if timeline.gaps.steps_per_tick > 1:  # a negative ρ has no fractional powers
            self.processes = [p for p in self.processes if p.second_rho >= 0]
        if block_size:
            self.processes = [p for p in self.processes if not p.has_slow_drift(block_size)]
            self.long_memory = []

    @property
    def rough_drift_indices(self) -> list[int]:
        return [k for k, process in enumerate(self.processes) if process in self._rough_drifts]

    @property
    def invertible(self) -> list[Process | LongMemory]:
        """The candidates that can be whitened, in the order of their indices."""
        return [*self.processes, *self.long_memory]

    def __getitem__(self, index: int) -> Process | LongMemory | MovingAverage:
        return self.invertible[index]

    def select_candidates(self, series: Array) -> Array:
        """Return each response's candidate index, by exact REML on a Whittle shortlist."""
        shortlists = self._build_shortlists(series)
        loglikelihoods = np.full((len(series), len(self.invertible)), -np.inf)
        for index in np.unique(shortlists).tolist():
            mask = (shortlists == index).any(axis=1)
            loglikelihoods[mask, index] = self.compute_loglikelihood(index, series[mask])
        return loglikelihoods.argmax(axis=1)

    def exclude_rough_drifts(self, loglikelihoods: Array, series: Array) -> None:
        """Set the rough drifts' `loglikelihoods` to −∞ for responses that consist of level shifts.

        A level shift has the spectrum of a random walk, so the likelihood cannot separate them.
        """
        if self.rough_drift_indices:
            has_shifts = has_sparse_differences(series) | is_single_level_shift(series)
            loglikelihoods[np.ix_(has_shifts, self.rough_drift_indices)] = -np.inf

    def build_whitener(self, index: int) -> Whitener:
        """Return the whitening filter of candidate `index`."""
        return Whitener(self.invertible[index].factors, self.timeline.gaps)

    def compute_innovations(self, index: int, series: Array) -> Array:
        """Return the whitened generalised least-squares residuals under candidate `index`."""
        whiten = self.build_whitener(index)
        return project_off(orthonormalise(whiten(self.null)), whiten(series))

    def compute_loglikelihood(self, index: int, series: Array) -> Array:
        """Return each response's REML log likelihood under candidate `index`."""
        term_count, time_count = self.null.shape
        whiten = self.build_whitener(index)
        rows = whiten(np.vstack([self.null, series]))
        products = rows @ rows[:term_count].T
        total_squares = np.vecdot(rows[term_count:], rows[term_count:])
        return whiten.log_determinant + compute_reml_from_products(
            products[:term_count], products[term_count:].T, total_squares, time_count
        )

    def _build_shortlists(self, series: Array) -> Array:
        gaps = self.timeline.gaps
        rows = np.vstack([self.null, series])
        rankings = [self._rank_candidates(gaps, rows)]
        if (gaps.steps != gaps.steps_per_tick).any():
            # Ignoring gaps makes the noise look rougher, and interpolation smoother, so do both.
            times = np.append(0, gaps.steps.cumsum()) / gaps.steps_per_tick
            filled = np.array([np.interp(np.arange(times[-1] + 1), times, row) for row in rows])
            rankings.append(self._rank_candidates(Gaps(np.ones(1, int)), filled))
        length = max(MIN_SHORTLIST, self.shortlist_budget // self.timeline.count)
        return np.hstack([ranking[:, :length] for ranking in rankings])

    def _rank_candidates(self, gaps: Gaps, rows: Array) -> Array:
        """Return candidate indices, best first, with each excluded one replaced by the best."""
        loglikelihoods, deficits = compute_whittle_loglikelihoods(
            self.processes, self.long_memory, gaps, rows, len(self.null)
        )
        self.exclude_rough_drifts(loglikelihoods, rows[len(self.null) :])
        is_excluded = (deficits > MAX_LOGLIKELIHOOD_DEFICIT) | np.isneginf(loglikelihoods)
        if not self.capped:  # x does not follow time, so a signal can only resemble long memory
            is_excluded[:, : len(self.processes)] = False
        order = np.lexsort((-loglikelihoods, is_excluded))
        return np.where(np.take_along_axis(is_excluded, order, axis=1), order[:, :1], order)
