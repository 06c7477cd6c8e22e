"""Double selection (Belloni, Chernozhukov and Hansen, 2014) of terms beyond a covariate's spline.

A function of the covariate that the spline omits biases the test if both x and y depend on it. So
a term is added if it predicts either x or y. The thresholds here are heuristic.
"""

from dataclasses import replace

import numpy as np

from kernstop.inference.arrays import Array, is_constant_within
from kernstop.inference.dataset import Dataset
from kernstop.inference.linalg.least_squares import compute_orthonormal_transform
from kernstop.inference.null.change_planes import MAX_CHANGE_PLANES, find_change_planes
from kernstop.inference.null.change_points import compute_serial_score, fit_piecewise_linear
from kernstop.inference.null.forward_selection import Selection
from kernstop.inference.null.polynomials import centre_and_scale
from kernstop.inference.null.splines import Spline
from kernstop.inference.tolerances import TINY_FLOAT64

# The penalised χ² that a term needs on y. It is high because selection on y can bias the test.
_MIN_GAIN_ON_Y = 7
# On x, a false selection costs one degree of freedom, and an omission biases the test by about
# χ²/√n. So the threshold is log n minus an offset, with a lower bound.
_GAIN_OFFSET_ON_X = 7
_MIN_GAIN_ON_X = -1.5
# The standardised lack of fit that doubles a spline's df, and that starts a search on y.
_DOUBLING_LACK_OF_FIT = 3.5
_SEARCH_LACK_OF_FIT = 4.5
# After a spline has been doubled, further terms are more probable, so thresholds fall by this.
_PENALTY_REDUCTION = 4
# A piecewise linear term is fitted if one of three standardised scores of x reaches this: the χ²
# of the spline, that of its bins, and the autocorrelation along the covariate.
_MIN_NONLINEARITY = 2.5
# The marginal likelihood selects among these prior numbers of change points (empirical Bayes).
_PRIOR_CHANGE_COUNTS = (6, 40)
# A smaller term budget has no room for that term.
_MIN_DF_FOR_PIECEWISE_TERM = 4
# Turning points per non-zero difference: at least 1/2 for noise, and 2/7 for the day of the week.
_MIN_TURNING_POINT_RATE = 0.35
# With turning points at fewer covariate values, x is deterministic apart from a few exceptions.
_MIN_TURNING_POINT_VALUES = 12
# Residuals below this fraction of the standard deviation of x are rounding errors.
_EXACT_TREND_TOLERANCE = 1e-6
# Turning points are counted in every kth bin, where k grows by 1 per this many rows.
_ROWS_PER_STRIDE = 10_000
_MAX_STRIDE = 8
# A centred x is an outlier beyond this multiple of the 90th percentile of its absolute value.
_OUTLIER_RATIO = 10


def select_terms_on_x(
    selections: list[Selection], data: Dataset, linear_columns: Array
) -> list[Selection]:
    """Extend each selection with the terms that predict x.

    `linear_columns`, of shape (n_covariates, n), are regressed out of x first.
    """
    pairs = [_compute_trimmed_residuals(x, linear_columns) for x in centre_and_scale(data.x)]
    residuals, bounded = np.array(pairs).swapaxes(0, 1)
    for selection in selections:
        residuals = selection.compute_residuals(residuals)
    # Kernel features depend on both the location and the scale of x. The unbounded residuals serve
    # only the power terms, which show in a few extreme values.
    targets = np.vstack([bounded, np.abs(bounded), _scale_to_unit_rms(residuals)])
    min_gain = max(np.log(data.n) - _GAIN_OFFSET_ON_X, _MIN_GAIN_ON_X)
    results = []
    for selection in selections:
        design_effects = _compute_design_effects(targets, selection.spline.values, data.groups)
        extended = _search_terms(selection, targets, design_effects, 2 * len(data.x), min_gain)
        for target, design_effect in zip(bounded, design_effects, strict=False):
            extended = _add_piecewise_term(extended, target, design_effect)
        is_accepted = extended is not selection and _is_x_identified(selection.spline, data)
        results.append(extended if is_accepted else selection)
    return results


def select_change_planes(
    splines: list[Spline], data: Dataset, covariates: Array, products: Array
) -> list[Array]:
    """Return smoothed steps, each (n,), along the combinations of `covariates` that predict x.

    `covariates`, (n_covariates, n), are the scaled variables of `splines`.
    """
    planes = []
    for x in centre_and_scale(data.x):
        cutoff = _compute_outlier_cutoff(x)
        target = x.clip(-cutoff, cutoff) / cutoff
        planes += find_change_planes(target, covariates, products, splines[0].base_df)
    indices = [replace(splines[0], values=plane.index_values) for plane in planes]
    if not planes or not all(_is_x_identified(spline, data) for spline in splines + indices):
        return []
    return [plane.term for plane in planes[:MAX_CHANGE_PLANES]]


def select_terms_on_y(
    selections: list[Selection], data: Dataset, residuals: Array
) -> dict[int, list[Selection]]:
    """Map each row of `residuals`, (n_responses, n), that needs more terms to its selections."""
    selections_by_row: dict[int, list[Selection]] = {}
    response_count = len(residuals)
    magnitudes = np.abs(residuals)
    # Both versions must be significant: raw residuals are sensitive to heteroscedasticity, and
    # bounded ones to skewness.
    bounded = residuals / (magnitudes + 0.5 * magnitudes.mean(axis=1, keepdims=True))
    targets = _scale_to_unit_rms(np.vstack([residuals, bounded]))
    for index, selection in enumerate(selections):
        design_effects = _compute_design_effects(targets, selection.spline.values, data.groups)
        step_gains, power_gains, _, lack_of_fit = selection.score_candidates(
            targets, design_effects
        )
        if selection.power_terms:
            # Extreme residuals then suggest another power term, so the raw version decides alone.
            power_gains[response_count:] = power_gains[:response_count]
        gains = np.hstack([step_gains, power_gains]).reshape(2, response_count, -1).min(axis=0)
        is_misspecified = gains.max(axis=1) >= _MIN_GAIN_ON_Y
        is_misspecified |= lack_of_fit.reshape(2, response_count).min(axis=0) > _SEARCH_LACK_OF_FIT
        if is_misspecified.any() and _is_x_identified(selection.spline, data):
            for row in np.flatnonzero(is_misspecified).tolist():
                selections_by_row.setdefault(row, list(selections))[index] = _search_terms(
                    selection, targets[[row]], design_effects[[row]], 1, _MIN_GAIN_ON_Y
                )
    return selections_by_row


def _search_terms(
    selection: Selection, targets: Array, design_effects: Array, primary_count: int, min_gain: float
) -> Selection:
    """Run `Selection.add_terms`, and restart with a doubled spline if the spline is inadequate."""
    extended, lack_of_fit = selection.add_terms(targets, design_effects, primary_count, min_gain)
    if lack_of_fit > _DOUBLING_LACK_OF_FIT or len(extended.steps) > len(selection.steps) + 1:
        extended, _ = selection.double_spline_df().add_terms(
            targets, design_effects, primary_count, min_gain - _PENALTY_REDUCTION
        )
    return extended


def _add_piecewise_term(selection: Selection, target: Array, design_effect: float) -> Selection:
    """Add the piecewise linear fit to `target`, if the data favour it over a constant."""
    spline = selection.spline
    variance = design_effect * target.var()
    if spline.max_df < _MIN_DF_FOR_PIECEWISE_TERM or spline.df < 1 or variance < 1e-12:
        return selection
    squares = np.array(selection.compute_explained_squares(target))
    dof = np.array([spline.df, len(spline.bins.counts) - 1])
    null_sd = np.sqrt(2 * dof * np.maximum(1 - dof / len(target), 0.1))
    scores = (squares / variance - dof) / null_sd
    if max(*scores, compute_serial_score(spline, target)) < _MIN_NONLINEARITY:
        return selection
    fit = fit_piecewise_linear(spline, target, _PRIOR_CHANGE_COUNTS)
    if fit.log_bayes_factor <= 0:
        return selection
    return replace(selection, piecewise_terms=(*selection.piecewise_terms, fit.fitted))


def _compute_outlier_cutoff(x: Array) -> float:
    """Return the absolute value beyond which the centred `x` is an outlier."""
    decile_index = 9 * len(x) // 10
    return float(_OUTLIER_RATIO * np.partition(np.abs(x), decile_index)[decile_index]) or 1.0


def _scale_to_unit_rms(targets: Array) -> Array:
    return targets / np.sqrt(np.vecdot(targets, targets) / targets.shape[1] + 1e-18)[:, None]


def _compute_trimmed_residuals(x: Array, linear_columns: Array) -> tuple[Array, Array]:
    """Regress `x` without its outliers. Return all residuals, raw and mapped into (−1, 1)."""
    cutoff = _compute_outlier_cutoff(x)
    is_inlier = np.abs(x) <= cutoff
    terms = np.vstack([np.ones(len(x)), linear_columns])
    inlier_terms = terms * is_inlier
    transform = compute_orthonormal_transform(inlier_terms)
    residuals = x - inlier_terms @ x @ transform.T @ transform @ terms
    magnitudes = np.abs(residuals)
    bounded = residuals / (magnitudes + 2 * magnitudes.mean(where=is_inlier) + 1e-9 * cutoff)
    return residuals, bounded


def _compute_design_effects(targets: Array, covariate: Array, groups: Array | None) -> Array:
    """Return each target's design effect (Kish, 1965) for a cluster-level covariate, or else 1."""
    if groups is None or not is_constant_within(covariate, groups):
        return np.ones(len(targets))
    targets = targets - targets.mean(axis=1, keepdims=True)
    sums = np.array([np.bincount(groups, target) for target in targets])
    return np.maximum(np.vecdot(sums, sums) / (np.vecdot(targets, targets) + TINY_FLOAT64), 1)


def _is_x_identified(spline: Spline, data: Dataset) -> bool:
    """Return whether the tested effect stays identified, however flexible the covariate's terms."""
    # No function of one covariate spans an interaction.
    is_interaction = data.interactions_only or data.by is not None
    return is_interaction or all(_is_random_given_covariate(x, spline) for x in data.x)


def _is_random_given_covariate(x: Array, spline: Spline) -> bool:
    """Return whether `x`, ordered by the covariate, has as many turning points as noise.

    The month given the date does not, nor does the treatment in a regression discontinuity. Such
    an x is identified only by the spline's smoothness, which further terms would remove.
    """
    bin_index, counts, _ = spline.bins
    stride = min(1 + len(x) // _ROWS_PER_STRIDE, _MAX_STRIDE)
    rows = np.flatnonzero((np.arange(len(counts)) % stride == 0).take(bin_index))
    # Break ties in the covariate pseudo-randomly. Sorting first makes that invariant to row order.
    rows = rows[np.lexsort((x[rows], spline.values[rows]))]
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[spline.values[rows].argsort(kind="stable")]
    x, covariate = x[rows], spline.values[rows]
    if _has_random_turning_points(x, covariate):
        return True
    # In a small sample, a steep trend can exceed the noise between most pairs of adjacent rows.
    trends = np.vstack([covariate, spline.fractional_polynomials.evaluate_all(covariate)])
    return _has_random_turning_points(_subtract_best_trend(x, trends), covariate)


def _subtract_best_trend(x: Array, trends: Array) -> Array:
    """Return the residuals of `x` on the row of `trends` that fits best, or 0 if it is exact."""
    x = _scale_to_unit_rms(centre_and_scale(x[None]))[0]
    x = x - x.mean()
    trends = _scale_to_unit_rms(trends - trends.mean(axis=1, keepdims=True))
    slopes = trends @ x / len(x)
    best = np.abs(slopes).argmax()
    residuals = x - slopes[best] * trends[best]
    return residuals * (np.abs(residuals).max() > _EXACT_TREND_TOLERANCE)


def _has_random_turning_points(x: Array, covariate: Array) -> bool:
    """Return whether `x` has as many turning points as noise, along the sorted `covariate`."""
    signs = np.sign(np.diff(x / 2))
    turning_points = covariate[1:-1][signs[1:] * signs[:-1] < 0]
    if len(turning_points) <= _MIN_TURNING_POINT_RATE * np.count_nonzero(signs):
        return False
    min_values = min(_MIN_TURNING_POINT_VALUES, len(np.unique(covariate)) / 3)
    return len(np.unique(turning_points)) >= min_values
