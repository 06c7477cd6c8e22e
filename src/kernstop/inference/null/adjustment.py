"""The null model's covariate terms: indicators, linear terms, regression splines and products.

The budgets and degrees of freedom here are heuristic.
"""

from itertools import combinations, zip_longest
from math import comb
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import MAX_ELEMENTS, Array, is_constant_within, is_two_valued
from kernstop.inference.dataset import Covariate, Dataset
from kernstop.inference.linalg.least_squares import compute_orthonormal_transform
from kernstop.inference.null.double_selection import select_change_planes, select_terms_on_x
from kernstop.inference.null.forward_selection import Selection
from kernstop.inference.null.polynomials import centre_and_scale
from kernstop.inference.null.splines import Spline

# Nonlinear terms are added only while the model has at least this many rows per term.
_MIN_ROWS_PER_TERM = 5
_MAX_TERM_BUDGET = 400
_MAX_COMMON_SPLINE_DF = 48
# Pairwise products are included if they need at most this fraction of the remaining budget.
_MAX_PRODUCT_FRACTION = 0.4
# The standardised χ² by which all covariates must predict x better than the best single one.
_MIN_INDEX_GAIN = 2
# Change planes are estimated only if the budget has this many spare terms per smooth covariate.
_MIN_TERMS_PER_PLANE_COVARIATE = 2


class Adjustment(NamedTuple):
    """The covariate terms. Arrays of columns have shape (n_terms, n)."""

    parametric_columns: Array  # linear terms, indicators and products
    parametric_descriptions: dict[str, str]  # by covariate name, ignoring any spline
    # In order: the smooth covariates, the fitted indices, and the common curve of `by` groups.
    selections: list[Selection]
    smooth_names: list[str]
    joint_descriptions: list[str]  # of the terms that involve several covariates

    @property
    def splines(self) -> list[Spline]:
        return [selection.spline for selection in self.selections]

    @property
    def non_spline_columns(self) -> Array:
        selected = (term for selection in self.selections for term in selection.terms)
        return np.vstack([self.parametric_columns, *selected])

    @property
    def columns(self) -> Array:
        return np.vstack(
            [self.non_spline_columns, *(spline.build_columns() for spline in self.splines)]
        )

    @property
    def descriptions(self) -> dict[str, str]:
        """The terms of each covariate, as text."""
        descriptions = dict(self.parametric_descriptions)
        for name, selection in zip(self.smooth_names, self.selections, strict=False):
            if selection.spline.df <= 1 and not selection.terms:
                continue
            parts = [f"spline with {selection.spline.df} df"]
            selected = {
                "step": selection.steps,
                "log or power term": selection.power_terms,
                "piecewise linear term": selection.piecewise_terms,
            }
            for noun, terms in selected.items():
                if terms:
                    parts.append(f"{len(terms)} {noun}s" if len(terms) > 1 else f"1 {noun}")
            descriptions[name] = ", ".join(parts + self.joint_descriptions)
        return descriptions


def build_adjustment(
    data: Dataset, max_terms: int, selections: list[Selection] | None = None
) -> Adjustment:
    """Build the covariate terms of `data`: at most about `max_terms`, not counting indicators.

    `selections` from an earlier call, if passed, replace the selection of terms on x.
    """
    selections, common = split_common_selection(data, selections or [])
    columns = [] if data.by is None else [build_indicators(data.by)]
    descriptions = {
        c.name: f"{c.values.max() + 1:,} categories" if c.kind == "categorical" else "linear"
        for c in data.covariates
    }
    continuous = [
        c
        for c in data.covariates
        if c.kind != "categorical" and not is_two_valued(c.values[None])[0]
    ]
    smooth = [c for c in continuous if c.kind == "smooth"]
    spare_terms = max_terms - len(continuous)
    if not smooth or spare_terms < len(smooth):
        columns.insert(0, build_linear_columns(data.covariates, data.n))
        return Adjustment(np.concatenate(columns), descriptions, common, [], [])

    predictors = centre_and_scale(np.array([c.values for c in smooth]))
    spline_variables = [_scale_by_power_of_two(c.values) for c in smooth]
    joint_descriptions = []
    if len(smooth) > 1 and not data.interactions_only:
        if comb(len(smooth), 2) <= _MAX_PRODUCT_FRACTION * spare_terms:
            products = np.array([a * b for a, b in combinations(predictors, 2)])
            columns.append(products)
            predictors = np.vstack([predictors, products])
            spare_terms -= len(products)
            joint_descriptions.append("pairwise products")
        indices = _fit_single_indices(centre_and_scale(data.x), predictors, len(smooth))
        if indices:
            spline_variables += indices
            joint_descriptions.append("a spline of their fit to x")
    if not selections:
        selections = _build_splines(spline_variables, smooth, data, spare_terms)
        if not data.interactions_only:
            selections = select_terms_on_x(selections, data, predictors[: len(smooth)])
    has_room = spare_terms >= _MIN_TERMS_PER_PLANE_COVARIATE * len(smooth)
    if len(smooth) > 1 and not data.interactions_only and has_room:
        splines = [selection.spline for selection in selections[: len(smooth)]]
        if planes := select_change_planes(splines, data, *np.split(predictors, [len(smooth)])):
            columns.append(np.array(planes))
            joint_descriptions.append("steps along their combinations")
    # A spline already spans the linear term in its variable.
    linear = tuple(c for c in data.covariates if not any(_is_duplicate(c, s) for s in smooth))
    columns.insert(0, build_linear_columns(linear, data.n))
    smooth_names = [c.name for c in smooth]
    return Adjustment(
        np.concatenate(columns), descriptions, selections + common, smooth_names, joint_descriptions
    )


def compute_term_budget(n: int) -> int:
    """Return the number of terms that a null model on `n` rows may grow to."""
    return min(n // _MIN_ROWS_PER_TERM, _MAX_TERM_BUDGET, MAX_ELEMENTS // n)


def build_indicators(codes: Array) -> Array:
    """Return the one-hot encoding of `codes`, of shape (n_levels, n)."""
    return codes == np.arange(codes.max() + 1)[:, None]


def build_linear_columns(covariates: tuple[Covariate, ...], n: int) -> Array:
    """Stack numeric covariates and the indicators of categorical ones, as (n_terms, n)."""
    columns = [
        build_indicators(c.values) if c.kind == "categorical" else c.values[None]
        for c in covariates
    ]
    return np.concatenate([np.empty((0, n)), *columns])


def build_common_spline(x: Array) -> Spline:
    """Build the spline in `x` that the `by` groups share under the null.

    It has more df than a covariate's, because its bias would appear as a difference between groups.
    """
    df = min(round(4 * len(x) ** 0.25), len(x) // _MIN_ROWS_PER_TERM, _MAX_COMMON_SPLINE_DF)
    return Spline(_scale_by_power_of_two(x), df, compute_term_budget(len(x)))


def split_common_selection(
    data: Dataset, selections: list[Selection]
) -> tuple[list[Selection], list[Selection]]:
    """Split `selections` into the covariates' and the common curve's, which is built if missing."""
    if data.by is None:
        return selections, []
    return selections[:-1], selections[-1:] or [Selection(build_common_spline(data.x[0]))]


def get_distinct_numeric(covariates: tuple[Covariate, ...]) -> tuple[Covariate, ...]:
    """Return the numeric covariates, without duplicates."""
    numeric = [c for c in covariates if c.kind != "categorical"]
    return tuple(
        c for j, c in enumerate(numeric) if not any(_is_duplicate(c, k) for k in numeric[:j])
    )


def _build_splines(
    variables: list[Array], smooth: list[Covariate], data: Dataset, spare_terms: int
) -> list[Selection]:
    """Share `spare_terms` equally among splines of `variables`: `smooth`, then fitted indices."""
    # The df grow with n so that the approximation bias shrinks faster than the standard error.
    df = round(1 + 1.5 * data.n**0.25)
    selections = []
    for values, cache in zip_longest(variables, (c.spline_cache for c in smooth)):
        max_df = 1 + spare_terms // len(variables)
        if data.groups is not None and is_constant_within(values, data.groups):
            # A cluster-level variable has one observation per cluster.
            max_df = max(1, min(max_df, (int(data.groups.max()) + 1) // _MIN_ROWS_PER_TERM))
        sizes = min(df, max_df), max_df
        selection = Selection(Spline(values, *sizes))
        selections.append(selection if cache is None else cache.setdefault(sizes, selection))
    return selections


def _fit_single_indices(x: Array, predictors: Array, linear_count: int) -> list[Array]:
    """Return the least-squares fits x̂ on `predictors` that are significantly multivariate.

    Each is compared with the best fit on one of the first `linear_count` predictors. If x is x̂
    plus independent noise, then x̂ is a balancing score: adjusting for a spline of it removes the
    confounding, however y depends on the covariates.
    """
    x = x - x.mean(axis=1, keepdims=True)
    predictors = predictors - predictors.mean(axis=1, keepdims=True)
    transform = compute_orthonormal_transform(predictors)
    cross_products = x @ predictors.T
    coefficients = cross_products @ transform.T
    total_squares = np.vecdot(x, x)
    explained_squares = np.vecdot(coefficients, coefficients)
    linear = predictors[:linear_count]
    univariate_squares = cross_products[:, :linear_count] ** 2 / np.vecdot(linear, linear)
    gains = explained_squares - univariate_squares.max(axis=1)
    variances = (total_squares - explained_squares) / (x.shape[1] - len(predictors) - 1)
    df = len(predictors) - 1
    critical_values = (df + _MIN_INDEX_GAIN * np.sqrt(2 * df)) * variances + 1e-12 * total_squares
    return list(centre_and_scale(coefficients[gains > critical_values] @ transform @ predictors))


def _scale_by_power_of_two(values: Array) -> Array:
    """Scale into (−1, 1) without rounding. Centring would merge tiny values of a wide range."""
    scaled = np.ldexp(values, -np.frexp(np.abs(values).max())[1])
    # A spline divides by its knot spacings, which must not be subnormal.
    return scaled * (np.abs(scaled) > 1e-290)


def _is_duplicate(covariate: Covariate, other: Covariate) -> bool:
    """Return whether `covariate` is numeric and has the same values as `other`."""
    return (
        covariate.kind != "categorical"
        and covariate.values[0] == other.values[0]
        and np.array_equal(covariate.values, other.values)
    )
