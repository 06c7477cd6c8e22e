"""Verification that a `ModelSpecification` reproduces the model from which it was extracted."""

import numpy as np

from kernstop.diagnostics.specification import ModelSpecification
from kernstop.diagnostics.terms import Term, encode_terms, has_intercept
from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.null.adjustment import build_linear_columns
from kernstop.inference.null.families import FAMILY_BY_NAME
from kernstop.inference.null.polynomials import NULLS, centre_and_scale

# The largest residual of a design column on the rebuilt terms, relative to its largest value. It
# exceeds the residual of a direction that `orthonormalise` drops as collinear.
MAX_SPAN_RESIDUAL = 1e-4
# The score statistic is the squared distance to the refitted coefficients, in standard errors.
# This allows a tenth of a standard error, for optimisers with a loose tolerance.
MAX_SCORE_STATISTIC = 0.01
# Residuals below this fraction of the response are rounding error.
ROUNDING_FRACTION = 1e-9
# A floor on the variance function, for fitted means at the boundary of their range.
MIN_VARIANCE = 1e-12

CHANGED_DATA_MESSAGE = (
    "the model's terms cannot be rebuilt from its data, which were sorted or modified after the "
    "fit; fit it again"
)


def verify_terms(terms: list[Term], design: Array) -> Array:
    """Return an orthonormal basis of `terms`, or raise a ValueError unless it spans `design`.

    `design` is the model's own matrix, of shape (p, n).
    """
    n = design.shape[1]
    if any(factor.values.isna().any(axis=None) for term in terms for factor in term):
        raise ValueError(CHANGED_DATA_MESSAGE)
    covariates = encode_terms(terms, n)
    polynomial = NULLS["constant" if has_intercept(covariates, n) else "zero"]
    columns = build_linear_columns(tuple(covariates), n)
    basis = orthonormalise(polynomial.build_columns(np.empty((0, n)), columns))
    design = centre_and_scale(design) if polynomial.has_intercept else design
    span_residuals = np.abs(design - design @ basis.T @ basis).max(axis=1)
    if (span_residuals > MAX_SPAN_RESIDUAL * np.abs(design).max(axis=1)).any():
        raise ValueError(CHANGED_DATA_MESSAGE)
    return basis


def verify_fit(spec: ModelSpecification, basis: Array, fitted: Array) -> None:
    """Raise a ValueError unless the means `fitted` (n,) solve the score equations of `basis`."""
    y = spec.y.to_numpy(float)
    family = FAMILY_BY_NAME[spec.family]
    variance = family.compute_variance(fitted).clip(MIN_VARIANCE) if family else np.ones(len(y))
    weights = spec.arguments.get("weights", 1) * spec.arguments.get("freq_weights", 1)
    residuals = (y - fitted) * np.sqrt(weights / variance)
    scores = orthonormalise(basis * np.sqrt(weights * variance)) @ residuals
    dispersion = np.mean(residuals**2)
    rounding_error = ROUNDING_FRACTION**2 * np.sum(weights * y**2 / variance.max())
    # An iterative fit to separated or noise-free data leaves tiny residuals that are all score.
    if family:
        dispersion = max(dispersion, min(1, np.mean(weights * y)))
    if not scores @ scores <= MAX_SCORE_STATISTIC * dispersion + rounding_error:
        raise ValueError(
            "the model's fitted values are not the maximum likelihood fit of its terms (score "
            f"statistic {scores @ scores / dispersion:.3g}); the fit may be unconverged, its data "
            "may have been modified, or it omitted a nearly collinear direction, as statsmodels "
            "does for a raw cubic in calendar years. Centre such a variable, and fit again"
        )
