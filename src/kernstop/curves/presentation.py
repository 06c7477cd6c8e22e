"""A result's curves and simultaneous bands, in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np

from kernstop.curves.bands import Estimate, compute_likelihood_limits
from kernstop.curves.column_scale import ColumnScale
from kernstop.curves.effect import PartialEffect, estimate_partial_effect
from kernstop.curves.terms import PredictionGrid
from kernstop.inference.arrays import Array, make_consecutive_slices
from kernstop.inference.inputs import AnalysisInputs
from kernstop.inference.null.families import BINOMIAL, Family

_GRID_SIZE = 100


@dataclass(frozen=True)
class Curve:
    """One group's curve on the response scale, or a difference of two on the link scale."""

    label: str
    x: Array
    fit: Array
    low: Array
    high: Array
    null: Array
    is_difference: bool
    observed_x: Array  # distinct quantiles of the data
    deviation: Estimate  # from the null model, at `observed_x`
    compute_half_widths: Callable[[Estimate], Array]

    @cached_property
    def standardised_deviation(self) -> Array:
        """The deviation divided by the half-width of its band. It is significant beyond ±1."""
        return self.deviation.values / self.compute_half_widths(self.deviation)

    @property
    def subject(self) -> str:
        """The noun phrase for this curve in a summary."""
        return f"the difference {self.label}" if self.is_difference else "the fit"

    @property
    def max_deviation(self) -> float:
        """The largest absolute standardised deviation."""
        return float(np.abs(self.standardised_deviation).max())


@dataclass(frozen=True)
class Curves:
    """The curves in one column of x: one per group, then one per pair of overlapping groups."""

    curves: list[Curve]
    # The remaining fields serve the partial residuals.
    effect: PartialEffect
    family: Family | None
    y_origin: float  # a binary y is coded as y_origin + y_scale × {0, 1}
    y_scale: float
    column_scale: ColumnScale
    x: Array  # (n,), in internal units
    by: Array  # (n,)
    grids: list[Array]  # of each curve, in internal units: see `_build_grids`

    def apply_inverse_link(self, predictor: Array) -> Array:
        """Convert `predictor` from the link scale to the units of y."""
        if self.family is None:
            return predictor
        return self.y_origin + self.y_scale * self.family.compute_mean(predictor)

    def compute_partial_residuals(self, group: int, bin_count: int | None) -> tuple[Array, Array]:
        """Return x and curve + residual for `group`: per row, or as means of equal-count bins."""
        rows = np.flatnonzero(self.by == group)
        rows = rows[np.argsort(self.x[rows], kind="stable")]
        x = self.x[rows]
        grid = self.grids[group]
        order = np.argsort(grid)
        values = self.effect.values[make_consecutive_slices(map(len, self.grids))[group]]
        predictor = np.interp(x, grid[order], values[order])
        starts = np.arange(len(x))
        if bin_count is not None:
            # searchsorted keeps tied rows in one bin.
            starts = np.unique(np.searchsorted(x, x[:: ceil(len(x) / bin_count)]))

        def average_by_bin(values: Array) -> Array:
            return np.add.reduceat(values, starts) / np.diff(starts, append=len(x))

        weights = self.effect.working_weights[rows]
        weighted_residuals = weights * self.effect.working_residuals[rows]
        residuals = average_by_bin(weighted_residuals) / average_by_bin(weights)
        original_x = self.column_scale.to_original(average_by_bin(x))
        if self.family is None:
            return original_x, average_by_bin(predictor) + residuals
        means = self.family.compute_mean(predictor)
        y = average_by_bin(means) + average_by_bin(self.family.compute_variance(means)) * residuals
        return original_x, self.y_origin + self.y_scale * y.clip(0, self.family.max_mean)


def compute_curves(
    inputs: AnalysisInputs, index: int, column: int, original_x: Array, at: Any, level: float
) -> Curves:
    """Estimate the curves of response `index` in `column` of x, with bands of coverage `level`.

    `original_x` is that column in the user's units. `at` holds evaluation points in those units,
    or is None for an equally spaced grid.
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1; got {level!r}")
    fit = inputs.fit_null(index)
    data = fit.null.data
    family = fit.null_fit.family
    y = inputs.get_response(index)
    null_fitted = fit.null.compute_fitted_values(fit.null_fit, y, fit.null_fit.residuals)
    y, null_fitted = fit.null.select_rows(np.vstack([y[0], null_fitted[0]]))
    y_origin = 0.0
    y_scale = 1.0
    is_recoded = fit.null_fit.is_bernoulli or y.min() < 0 or y.max() > 1
    if family is BINOMIAL and is_recoded and np.ptp(y):
        y_origin = y.min()
        y_scale = np.ptp(y)

    x = data.x[column]
    by = np.zeros(data.n, int) if data.by is None else data.by
    grids = _build_grids(x, by)
    column_scale = ColumnScale.build(original_x, inputs.data.x[column])
    # The band is simultaneous over the whole grid, so that it does not depend on `at`.
    extra_points = np.empty(0) if at is None else column_scale.to_internal(at)
    points = {groups: np.append(grid, extra_points) for groups, grid in grids.items()}
    # A difference needs the curves of both its groups at its points.
    segments = [(points[groups], group) for groups in points for group in groups]
    prediction_grid = PredictionGrid(
        column,
        np.concatenate([segment for segment, _ in segments]),
        np.concatenate([np.full(len(segment), group) for segment, group in segments]),
    )
    effect = estimate_partial_effect(
        fit, (y - y_origin) / y_scale, (null_fitted - y_origin) / y_scale, prediction_grid
    )
    result = Curves([], effect, family, y_origin, y_scale, column_scale, x, by, [*grids.values()])

    compute_half_widths = partial(
        Estimate.compute_half_widths,
        level=level,
        unit_count=effect.unit_count,
        seed=inputs.seed,
    )
    segment_slices = iter(make_consecutive_slices(len(segment) for segment, _ in segments))
    for groups, grid in grids.items():
        reported = slice(_GRID_SIZE) if at is None else slice(len(grid), None)
        observed = slice(_GRID_SIZE, len(grid))
        contrast = partial(_compute_contrast, [next(segment_slices) for _ in groups])
        estimate, deviation = (
            Estimate(contrast(values), contrast(design), covariance)
            for values, design, covariance in (effect.fit, effect.deviation)
        )
        centre = contrast(effect.values)
        half_widths = compute_half_widths(estimate, len(grid)) * effect.scale
        is_difference = len(groups) > 1
        limits = np.array([centre - half_widths, centre + half_widths])
        if family and not is_difference:
            limits = compute_likelihood_limits(family, centre, half_widths)
        columns = [values[reported] for values in (centre, *limits, contrast(effect.null))]
        if not is_difference:
            columns = [result.apply_inverse_link(values) for values in columns]
        fitted, low, high, null = columns
        label = " - ".join(data.by_levels[k] for k in reversed(groups)) if data.by_levels else ""
        curve_x = column_scale.to_original(points[groups][reported])
        result.curves.append(
            Curve(
                label,
                curve_x,
                fitted,
                low,
                high,
                null,
                is_difference,
                column_scale.to_original(grid[observed]),
                Estimate(
                    deviation.values[observed], deviation.design[observed], deviation.covariance
                ),
                partial(compute_half_widths, grid_size=len(grid) - _GRID_SIZE),
            )
        )
    return result


def _build_grids(x: Array, by: Array) -> dict[tuple[int, ...], Array]:
    """Return a grid on the range of each group, then on the overlap of each pair that has one.

    A grid has _GRID_SIZE equally spaced points, and then at most as many distinct quantiles of x.
    """
    ranges = [(x[by == group].min(), x[by == group].max()) for group in range(by.max() + 1)]
    grids = {}
    for group_count in (1, 2):
        for groups in combinations(range(len(ranges)), group_count):
            low = max(ranges[group][0] for group in groups)
            high = min(ranges[group][1] for group in groups)
            if low <= high:
                values = np.sort(x[np.isin(by, groups) & (low <= x) & (x <= high)])
                indices = np.linspace(0, len(values) - 1, _GRID_SIZE).round().astype(int)
                quantiles = np.unique(values[indices])
                grids[groups] = np.append(np.linspace(low, high, _GRID_SIZE), quantiles)
    return grids


def _compute_contrast(slices: list[slice], values: Array) -> Array:
    """Return `values` in a single slice, or those in the second slice minus those in the first."""
    return values[slices[0]] if len(slices) == 1 else values[slices[1]] - values[slices[0]]
