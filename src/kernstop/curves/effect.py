"""The partial effect of one column of x, estimated by early-stopped kernel gradient descent."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernstop.curves.bands import Estimate
from kernstop.curves.features import build_features
from kernstop.curves.series_noise import refit_noise
from kernstop.curves.smoother import Smoother
from kernstop.curves.terms import (
    PredictionGrid,
    build_term_matrices,
    predict_offset,
    remove_absorbed_effects,
    split_absorbed_terms,
)
from kernstop.curves.working_response import (
    compute_count_unit,
    compute_working_residuals,
    estimate_dispersion,
)
from kernstop.inference.arrays import Array
from kernstop.inference.fit import FittedNull
from kernstop.inference.linalg.least_squares import (
    compute_orthonormal_transform,
)
from kernstop.inference.null.binned import BinnedTerms
from kernstop.inference.null.convergence import warn_not_converged
from kernstop.inference.null.families import BINOMIAL

MAX_SCORING_ITERATIONS = 25
# Local scoring stops when no linear predictor changes by more than this, weighted by its precision.
_SCORING_TOLERANCE = 0.05
_MAX_PREDICTOR_STEP = 2
# After this many iterations the noise model is fixed and the step count cannot decrease. Otherwise
# their reselection can make the iterates cycle.
_FREE_ITERATIONS = 4


@dataclass(frozen=True)
class PartialEffect:
    """An estimated curve on the link scale, at the points of a `PredictionGrid`."""

    fit: Estimate  # in units of `scale`, without the offset
    deviation: Estimate  # from the null model, in units of `scale`
    offset: Array
    scale: float
    null: Array  # the fit of the null model
    unit_count: int  # independent observations or clusters
    working_weights: Array  # (n,)
    working_residuals: Array  # (n,), without the pseudo-counts

    @property
    def values(self) -> Array:
        return self.fit.values * self.scale + self.offset


def estimate_partial_effect(
    fit: FittedNull, y: Array, null_fitted: Array, grid: PredictionGrid
) -> PartialEffect:
    """Estimate the curve by local scoring (Hastie and Tibshirani, 1986), from the null fit.

    `y` and `null_fitted` have shape (n,), on the test's rows. A binary `y` is coded 0 and 1.
    """
    family = fit.null_fit.family
    design = fit.null_fit.design
    data, unweighted_absorbed = split_absorbed_terms(fit.null.data, design)
    x = data.x[grid.column]
    offset = 0.0 if data.offset is None else data.offset
    weights = np.ones(data.n) if data.weights is None else data.weights
    distinct_count = 1 + int(np.count_nonzero(np.diff(fit.axes[grid.column].sorted_values)))
    curve_count = int(1 + grid.group_codes.max())
    null_terms, terms = build_term_matrices(data, fit.null.polynomial, design, grid, distinct_count)
    features, grid_features = build_features(x, data.by, grid)
    scale = 1.0 if family else fit.null_fit.response_scale[0]  # prevents overflow in squares
    predictor = null_fitted
    if family:
        predictor = family.apply_link(null_fitted.clip(1e-11, family.max_mean - 1e-11))
    null_predictor = (predictor - offset) / scale

    # Features are residualised on binned splines and y on exact ones, which attenuates the curve.
    # A second iteration corrects that by residualising the previous curve like the features.
    min_iterations = 2 if isinstance(unweighted_absorbed, BinnedTerms) else 1
    coefficients = np.zeros(features.rank)
    min_steps = 0.0
    leverages = np.full(data.n, len(terms.observed) / data.n)
    dispersion = np.inf
    # Separation makes the estimate of a binomial dispersion vanish, so one event bounds it below.
    count_unit = compute_count_unit(weights * y) if family is BINOMIAL else 0.0
    for iteration in range(MAX_SCORING_ITERATIONS):
        if family:
            mean = family.compute_mean(predictor)
            raw_residuals, raw_weights = compute_working_residuals(family, y, mean, weights)
            # The dispersion makes the pseudo-counts independent of the units of y and weights.
            # It cannot increase, since the pseudo-counts of a poor iterate would worsen the next.
            dispersion = min(dispersion, estimate_dispersion(raw_residuals, raw_weights))
            pseudo_counts = leverages / 2 * max(dispersion, count_unit)
            adjusted_residuals, adjusted_weights = compute_working_residuals(
                family, y, mean, weights, pseudo_counts
            )
            working_response = predictor - offset + adjusted_residuals
            sqrt_weights = np.sqrt(adjusted_weights)
        else:
            working_response = (y - offset) / scale
            raw_weights = weights
            sqrt_weights = np.sqrt(weights)
        absorbed = unweighted_absorbed and unweighted_absorbed.apply_weights(sqrt_weights)
        residualise = partial(remove_absorbed_effects, absorbed, sqrt_weights)
        within_features = features
        response = working_response
        if absorbed:
            weighted_features = features.scale_rows(sqrt_weights)
            within_features, _ = absorbed.project_off_features(weighted_features, keep_mean=True)
            within_features = within_features.scale_rows(1 / sqrt_weights)
            response = residualise(working_response - features.combine(coefficients))
            response += within_features.combine(coefficients)
        columns = residualise(terms.observed)
        if iteration < _FREE_ITERATIONS:
            noise = refit_noise(fit, columns * sqrt_weights, response * sqrt_weights, x)
        smoother = Smoother(
            within_features,
            columns,
            x,
            response,
            sqrt_weights,
            noise,
            fit.null_fit.is_bernoulli,
            distinct_count,
            curve_count,
            min_steps,
        )
        if iteration + 1 >= _FREE_ITERATIONS:
            min_steps = smoother.steps
        residuals = response - smoother.fitted
        coefficients = smoother.feature_coefficients
        has_converged = True
        if family:
            leverages = smoother.compute_leverages()
            step = adjusted_residuals - residuals
            residuals = raw_residuals - step
            predictor = predictor + step.clip(-_MAX_PREDICTOR_STEP, _MAX_PREDICTOR_STEP)
            max_change = np.abs(step * sqrt_weights).max()
            has_converged = max_change < _SCORING_TOLERANCE * sqrt_weights.mean()
        if has_converged and iteration + 1 >= min_iterations:
            break
    else:
        # The iterates can alternate between fits that the data do not distinguish.
        dispersion = min(dispersion, estimate_dispersion(residuals, raw_weights))
        if _exceeds_sampling_error(step, sqrt_weights**2, smoother.df, dispersion):
            warn_not_converged("local scoring for the curve", MAX_SCORING_ITERATIONS)

    # The degrees-of-freedom correction for the absorbed terms.
    inflation = 1 / np.sqrt(1 - absorbed.count / data.n) if absorbed else 1.0
    curve, deviation = (
        estimate._replace(design=estimate.design * inflation)
        for estimate in smoother.predict(grid_features, terms.predicted)
    )
    null_columns = columns if terms is null_terms else residualise(null_terms.observed)
    null_coefficients = _fit_coefficients(
        null_columns, residualise(null_predictor), design.sqrt_weights
    )
    grid_offset = predict_offset(data, grid, family is not None and family.link_name == "log")
    return PartialEffect(
        fit=curve,
        deviation=deviation,
        offset=grid_offset,
        scale=scale,
        null=null_coefficients @ null_terms.predicted * scale + grid_offset,
        unit_count=noise.model.units.count,
        working_weights=raw_weights,
        working_residuals=residuals * scale,
    )


def _exceeds_sampling_error(step: Array, weights: Array, df: float, dispersion: float) -> bool:
    """Return whether the weighted squares of `step` exceed those of a fit's error with `df`."""
    return bool(weights @ step**2 > df * dispersion)


def _fit_coefficients(terms: Array, predictor: Array, sqrt_weights: Array | None) -> Array:
    """Regress `predictor` on `terms`. Weights discount separated rows, where it is clipped."""
    if sqrt_weights is not None:
        terms = terms * sqrt_weights
        predictor = predictor * sqrt_weights
    transform = compute_orthonormal_transform(terms)
    return transform @ (terms @ predictor) @ transform
