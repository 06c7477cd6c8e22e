"""Terms for jumps of x along linear combinations of the covariates, known as change planes.

The direction of the least-squares index x̂ has an error of order 1/√n. A step in x̂ therefore
misclassifies about √n rows, which biases the test at every n. Smoothed least squares (Seo and
Linton, 2007) converges faster. The constants were tuned on jumps in two to four normal covariates.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.null.splines import build_spline_basis

MAX_CHANGE_PLANES = 3
# Each fit uses a systematic sample of at most this many rows.
_MAX_SAMPLE_ROWS = 4000
# The initial directions are x̂, and the sums and differences of this many covariates in pairs.
_MAX_PAIRED_COVARIATES = 6
# Thresholds and bandwidths are in standard deviations of the index.
_INITIAL_THRESHOLDS = np.array([-1.2, -0.6, 0, 0.6, 1.2])
_SCREENING_BANDWIDTH = 0.15
_INITIAL_BANDWIDTH = 0.3
_BANDWIDTH_RATIO = 0.7
_MIN_BANDWIDTH = 1e-6
_ITERATIONS_PER_BANDWIDTH = 3
# A large sample is restricted to the rows within this many bandwidths of the plane.
_WINDOW_BANDWIDTHS = 10
# The bandwidth shrinks while the transition keeps this many effective rows per covariate, and the
# deviance rises by less than the limit.
_MIN_TRANSITION_ROWS = 0.75
_MAX_DEVIANCE_INCREASE = 4
# A plane is fitted if a candidate has a χ² of 2 log(number of initial candidates) plus a margin.
_FIRST_PLANE_MARGIN = 1
_FURTHER_PLANE_MARGIN = -2
# The χ² by which a fitted plane must improve on an additive model with pairwise products.
_MIN_NON_ADDITIVE_CHI_SQUARE = 4


class ChangePlane(NamedTuple):
    """A smoothed step in a linear combination of the covariates."""

    coefficients: Array  # of the standardised covariates and a constant
    index_values: Array  # (n,): the signed distance from the plane
    term: Array  # (n,): a logistic function of `index_values`


class _StepFit(NamedTuple):
    """The regression of a target on a smoothed step, both projected off the other terms."""

    step: Array
    projected_step: Array
    height: float
    residuals: Array

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals) + 1e-18


def find_change_planes(
    target: Array, covariates: Array, products: Array, spline_df: int
) -> list[ChangePlane]:
    """Return the change planes in `covariates`, (n_covariates, n), that predict `target`, (n,).

    One must improve on `products`, (n_products, n), plus additive splines with `spline_df` df.
    """
    rows = _sample_rows(np.arange(len(target)))
    candidates = _search_planes(target, covariates, rows)
    if not candidates:
        return []
    splines = [build_spline_basis(values, spline_df) for values in covariates[:, rows]]
    basis = orthonormalise(np.vstack([np.ones(len(rows)), products[:, rows], *splines]))
    terms = np.array([plane.term[rows] for plane in candidates])
    chi_squares = _compute_chi_squares(terms, target[rows], basis)
    return candidates if chi_squares.max() >= _MIN_NON_ADDITIVE_CHI_SQUARE else []


def _search_planes(target: Array, covariates: Array, rows: Array) -> list[ChangePlane]:
    """Select planes by forward selection, starting from a linear model. `rows` screen them."""
    sample = covariates[:, rows]
    means = sample.mean(axis=1, keepdims=True)
    scales = sample.std(axis=1, keepdims=True) + 1e-100
    sample = (sample - means) / scales
    directions = _build_initial_directions(target[rows], sample)
    distances = (directions @ sample)[:, None] - _INITIAL_THRESHOLDS[:, None]
    steps = expit(distances.reshape(-1, len(rows)) / _SCREENING_BANDWIDTH)
    planes: list[ChangePlane] = []
    while len(planes) < MAX_CHANGE_PLANES:
        terms = [plane.term[rows] for plane in planes]
        basis = orthonormalise(np.vstack([np.ones(len(rows)), sample, *terms]))
        chi_squares = _compute_chi_squares(steps, target[rows], basis)
        margin = _FURTHER_PLANE_MARGIN if planes else _FIRST_PLANE_MARGIN
        if chi_squares.max() < 2 * np.log(len(steps)) + margin:
            break
        direction, threshold = divmod(int(chi_squares.argmax()), len(_INITIAL_THRESHOLDS))
        coefficients = np.append(directions[direction], -_INITIAL_THRESHOLDS[threshold])
        design = np.vstack([(covariates - means) / scales, np.ones(len(target))])
        planes.append(_fit_plane(target, design, planes, coefficients))
        # The earlier planes were biased by the omission of this one.
        for index, plane in enumerate(planes[:-1]):
            others = planes[:index] + planes[index + 1 :]
            planes[index] = _fit_plane(target, design, others, plane.coefficients)
    return planes


def _build_initial_directions(target: Array, covariates: Array) -> Array:
    """Return directions, as rows, along which the standardised `covariates` have variance 1."""
    correlations = covariates @ covariates.T / len(target)
    slopes = np.linalg.lstsq(correlations, covariates @ target)[0]
    axes = np.eye(len(slopes))[np.argsort(-np.abs(slopes))[:_MAX_PAIRED_COVARIATES]]
    pairs = [a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1)]
    directions = np.array([slopes, *pairs])
    variances = np.vecdot(directions @ correlations, directions)
    return directions / np.sqrt(np.maximum(variances, 1e-12))[:, None]


def _fit_plane(
    target: Array, design: Array, others: list[ChangePlane], coefficients: Array
) -> ChangePlane:
    """Refine `coefficients` on `design`, whose last row is 1, at decreasing bandwidths."""
    bandwidth = _INITIAL_BANDWIDTH
    deviance = min_deviance = 0.0
    best = None
    while bandwidth > _MIN_BANDWIDTH:
        distances = np.abs(coefficients @ design)
        window_rows = max(int(np.count_nonzero(distances < _WINDOW_BANDWIDTHS * bandwidth)), 1)
        rows = np.arange(len(target))
        if len(rows) > _MAX_SAMPLE_ROWS:
            window_rows = max(window_rows, _MAX_SAMPLE_ROWS)
            radius = np.partition(distances, window_rows - 1)[window_rows - 1]
            rows = _sample_rows(rows[distances <= radius])
        sample = design[:, rows]
        basis = orthonormalise(np.vstack([sample, *(plane.term[rows] for plane in others)]))
        residuals = project_off(basis, target[rows])
        previous = _fit_step(coefficients @ sample * _BANDWIDTH_RATIO / bandwidth, residuals, basis)
        coefficients, fit = _run_gauss_newton(coefficients, bandwidth, sample, residuals, basis)
        coefficients = coefficients / (np.std(coefficients @ design) + 1e-100)
        deviance += len(rows) * np.log(fit.squares / previous.squares)
        if best is None or deviance < min_deviance:
            best, min_deviance = (coefficients, bandwidth), deviance
        transition_rows = 4 * fit.step @ (1 - fit.step) * _BANDWIDTH_RATIO
        if transition_rows < _MIN_TRANSITION_ROWS * (len(design) - 1):
            break
        if deviance > min_deviance + _MAX_DEVIANCE_INCREASE:
            break
        bandwidth *= _BANDWIDTH_RATIO
    coefficients, bandwidth = best or (coefficients, bandwidth)
    index_values = coefficients @ design
    return ChangePlane(coefficients, index_values, expit(index_values / bandwidth))


def _run_gauss_newton(
    coefficients: Array, bandwidth: float, design: Array, target: Array, basis: Array
) -> tuple[Array, _StepFit]:
    """Rotate and shift the plane to fit `target`, which is orthogonal to `basis`."""
    design = design / bandwidth
    fit = _fit_step(coefficients @ design, target, basis)
    for _ in range(_ITERATIONS_PER_BANDWIDTH):
        gradients = project_off(basis, fit.height * fit.step * (1 - fit.step) * design)
        jacobian = np.vstack([gradients, fit.projected_step])
        gram = jacobian @ jacobian.T
        # Scaling the coefficients would change the bandwidth, so that direction is penalised.
        gram[:-1, :-1] += np.outer(coefficients, coefficients) * gram.trace()
        update = np.linalg.lstsq(gram, jacobian @ fit.residuals)[0][:-1]
        for step_size in (1, 0.3):
            trial = _fit_step((coefficients + step_size * update) @ design, target, basis)
            if trial.squares < fit.squares:
                coefficients, fit = coefficients + step_size * update, trial
                break
        else:
            break
    return coefficients, fit


def _fit_step(logits: Array, target: Array, basis: Array) -> _StepFit:
    step = expit(logits)
    projected = project_off(basis, step)
    height = float(projected @ target / (projected @ projected + 1e-9))
    return _StepFit(step, projected, height, target - height * projected)


def _compute_chi_squares(terms: Array, target: Array, basis: Array) -> Array:
    """Return the score statistic for adding each of `terms` to the regression on `basis`."""
    residuals = project_off(basis, target)
    variance = (residuals @ residuals + 1e-12 * target @ target) / max(len(target) - len(basis), 1)
    squares = np.vecdot(terms, terms) - np.square(terms @ basis.T).sum(axis=1)
    return (terms @ residuals) ** 2 / (np.maximum(squares, 1e-6) * variance + 1e-100)


def _sample_rows(rows: Array) -> Array:
    return rows[:: 1 + (len(rows) - 1) // _MAX_SAMPLE_ROWS]
