"""Forward selection of a sparse effect of x on a series: polynomials, level shifts and pulses."""

from collections.abc import Iterator
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import project_off
from kernstop.inference.noise.timeseries.timeline import Timeline

# Heuristic limits on the search. Smooth effects of a higher degree do not resemble a random walk.
MAX_TERMS = 8
MAX_DEGREE = 8
MIN_TIMES_PER_TERM = 5
# The search ends at a term that explains less than this fraction of the remaining variance.
MIN_TERM_FRACTION = 0.1
# The fewest times in a pulse, or on each side of a level shift, so that neither fits one outlier.
MIN_SEGMENT_LENGTH = 3
# The prior probabilities of the kinds of term. Heuristic.
POLYNOMIAL_PRIOR = 0.4
LEVEL_SHIFT_PRIOR = 0.4
PULSE_PRIOR = 0.2
# Each step of the search for a pulse moves one edge, which costs one pass over the series.
PULSE_SEARCH_STEPS = 3
# A term is collinear if projection leaves less than this fraction of its sum of squares.
COLLINEARITY_TOLERANCE = 1e-8


class Term(NamedTuple):
    """A selected term. Its arrays have rows of length n_times."""

    basis: Array  # orthonormal to the null model and to earlier terms; it includes `nuisance`
    nuisance: Array  # with `by`, the function that all levels share, which the null allows
    penalty: float  # minus the log of its prior probability


class _Candidate(NamedTuple):
    explained: float
    function: Array
    mask: Array
    penalty: float


class EffectTerms:
    """The candidate terms: a function of one column of `x`, on all rows or on one level of `by`.

    `x` has shape (n_columns, n). `by` and `sqrt_weights` have shape (n,), or are None.
    """

    def __init__(
        self, timeline: Timeline, x: Array, by: Array | None, sqrt_weights: Array | None
    ) -> None:
        self.columns = timeline.average_by_time(np.asarray(x, float))
        self.weights = np.ones(timeline.count)
        if sqrt_weights is not None:
            self.weights = timeline.average_by_time(sqrt_weights)
        self.has_levels = by is not None
        self.levels = np.zeros(timeline.count) if by is None else timeline.average_by_time(by)

    @cached_property
    def _polynomials(self) -> list[Array]:
        """For each column, its Legendre polynomials, of shape (MAX_DEGREE + 1, n_times)."""
        scaled = [2 * (x - x.min()) / (np.ptp(x) or 1) - 1 for x in self.columns]
        return [np.polynomial.legendre.legvander(x, MAX_DEGREE).T for x in scaled]

    @cached_property
    def _subsets(self) -> list[tuple[int, Array, Array]]:
        """For each column and level: the column's index, the level's mask and its order by x."""
        orders = np.argsort(self.columns, axis=1, kind="stable")
        masks = [self.levels == level for level in np.unique(self.levels)]
        return [(i, mask, order[mask[order]]) for i, order in enumerate(orders) for mask in masks]

    def select_forward(self, series: Array, null: Array, min_dof: int) -> list[Term]:
        """Select terms by penalised likelihood. `series` is orthogonal to the basis `null`."""
        terms: list[Term] = []
        basis, dof = null, len(series) - len(null)
        for _ in range(min(MAX_TERMS, (dof - min_dof) // (1 + self.has_levels))):
            candidates = list(self._generate_candidates(series, basis))
            fractions = np.array([term.explained for term in candidates]) / (series @ series or 1)
            if fractions.max() <= MIN_TERM_FRACTION:
                break
            loglikelihoods = -dof / 2 * np.log(np.maximum(1 - fractions, COLLINEARITY_TOLERANCE))
            scores = loglikelihoods - [term.penalty for term in candidates]
            best = candidates[np.where(fractions > MIN_TERM_FRACTION, scores, -np.inf).argmax()]
            function = best.function * self.weights
            start = len(basis)
            if self.has_levels:
                basis = _extend_basis(basis, function)
            nuisance = function[None][: len(basis) - start]
            basis = _extend_basis(basis, function * best.mask)
            series = project_off(basis[start:], series[None])[0]
            terms.append(Term(basis[start:], nuisance, best.penalty))
            if MIN_TIMES_PER_TERM * len(terms) >= dof:
                break
        return terms

    def _generate_candidates(self, series: Array, basis: Array) -> Iterator[_Candidate]:
        """Yield the best polynomial, level shift and pulse of each subset."""
        rows = np.vstack([series, basis]) * self.weights
        subset_penalty = log(len(self._subsets))
        for column, mask, order in self._subsets:
            polynomials = self._polynomials[column]
            masked = polynomials * mask
            gains = _compute_gains(rows @ masked.T, masked**2 @ self.weights**2)
            degree = int(gains.argmax())
            # The prior probability of degree d is 1/(d(d + 1)).
            penalty = subset_penalty + log(max(degree * (degree + 1), 2) / POLYNOMIAL_PRIOR)
            yield _Candidate(gains[degree], polynomials[degree], mask, penalty)

            x = self.columns[column]
            ends = np.flatnonzero(np.diff(x[order]) > 0)
            ends = ends[(ends + 1 >= MIN_SEGMENT_LENGTH) & (ends < len(order) - MIN_SEGMENT_LENGTH)]
            if not len(ends):
                continue
            products = rows[:, order].cumsum(axis=1)[:, ends]
            squares = np.cumsum(self.weights[order] ** 2)[ends]
            thresholds = x[order[ends]]
            gains = _compute_gains(products, squares)
            edge = int(gains.argmax())
            penalty = subset_penalty + log(len(ends) / LEVEL_SHIFT_PRIOR)
            yield _Candidate(gains[edge], x <= thresholds[edge], mask, penalty)

            gain, edges = _locate_pulse(products, squares, ends, edge)
            lower, upper = np.sort(thresholds[edges])
            penalty = subset_penalty + log(len(ends) ** 2 / 2 / PULSE_PRIOR)
            yield _Candidate(gain, (x > lower) & (x <= upper), mask, penalty)


def _locate_pulse(
    products: Array, squares: Array, ends: Array, edge: int
) -> tuple[float, list[int]]:
    """Return the gain of a pulse and the indices in `ends` of its edges, by coordinate ascent.

    `products` and `squares` are those of `_compute_gains`, for the level shifts at `ends`. The
    search starts with one edge at index `edge`.
    """
    edges = [edge, edge]
    for _ in range(PULSE_SEARCH_STEPS):
        fixed = edges[1]
        gains = _compute_gains(products - products[:, [fixed]], np.abs(squares - squares[fixed]))
        gains[np.abs(ends - ends[fixed]) < MIN_SEGMENT_LENGTH] = 0
        edges = [fixed, int(gains.argmax())]
    return float(gains.max()), edges


def _compute_gains(products: Array, squares: Array) -> Array:
    """Return the sum of squares that each term would explain.

    `products` holds the terms' inner products with the series, in row 0, and then with the current
    basis. `squares` holds their sums of squares.
    """
    remaining = squares - np.square(products[1:]).sum(axis=0)
    is_independent = remaining > COLLINEARITY_TOLERANCE * squares
    return np.divide(products[0] ** 2, remaining, np.zeros(len(squares)), where=is_independent)


def _extend_basis(basis: Array, row: Array) -> Array:
    """Append `row` to the orthonormal `basis` by Gram–Schmidt, unless it is collinear."""
    remainder = project_off(basis, row[None])[0]
    if remainder @ remainder <= COLLINEARITY_TOLERANCE * (row @ row):
        return basis
    return np.vstack([basis, remainder / np.linalg.norm(remainder)])
