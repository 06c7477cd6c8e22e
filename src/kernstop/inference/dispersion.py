"""Decides whether a table of event counts is tested with its family's variance.

Sign flips of a table's rows allow for any overdispersion, but few rows have too few sign patterns
to show a large effect. The family's variance gives the conclusion of the individual events.
"""

import numpy as np
lazy from scipy import special

from kernstop.inference.arrays import Array
from kernstop.inference.cells import MIN_VALUES, ROUGH_TERMS, SMOOTH_TERMS, Cells
from kernstop.inference.dataset import Dataset
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.null.events import is_integer_valued
from kernstop.inference.null.families import BINOMIAL
from kernstop.inference.null.model import NullFit
from kernstop.inference.tolerances import TINY_FLOAT64

# Heuristic: with more rows, the sandwich tail bound resolves a large effect.
MAX_TABLE_ROWS = 100
# Heuristic levels of the χ² test for overdispersion, and of each of the four quasi-likelihood F
# tests for a large effect. Those add about 4 × `_LARGE_EFFECT_LEVEL` at most to the size.
_OVERDISPERSION_LEVEL = 0.01
_LARGE_EFFECT_LEVEL = 0.002


def should_use_family_variance(data: Dataset, fit: NullFit, y: Array) -> bool:
    """Return whether `y` (n,) needs the family's variance, and shows no overdispersion.

    It needs it if its rows are too few to estimate a dispersion, or if the effect is large. `fit`
    must have an `EventModel`, and the rows must be independent.
    """
    if fit.design.absorbed or not _has_exposures(data, fit, y):
        return False
    residuals = fit.residuals[0]
    is_small = data.n < MIN_VALUES
    null_dof = data.n - fit.design.term_count
    if not is_small and special.chdtrc(null_dof, residuals @ residuals) > _OVERDISPERSION_LEVEL:
        return False
    for column in data.x:
        cells = Cells(column, np.unique(column), data.by)
        if (is_small or _has_large_effect(cells, fit, y)) and not _is_overdispersed(cells, fit, y):
            return True
    return False


def _has_exposures(data: Dataset, fit: NullFit, y: Array) -> bool:
    """Return whether `y` aggregates events over trials or an exposure."""
    if data.weights is not None:
        return not is_integer_valued(y)
    return data.offset is not None and fit.family is not BINOMIAL


def _compute_link_residuals(fit: NullFit, y: Array) -> Array:
    """Return the residuals on the link's scale, where random effects are less skewed.

    For small residuals they equal Pearson's. Shrinking `y` by half an event keeps them finite.
    """
    family, events = fit.family, fit.design.events
    assert family is not None
    assert events is not None
    errors = fit.residuals[0] * fit.row_sd
    means = y - errors
    shrunk_y = y - errors / (1 + 2 * events.expected_counts)
    link_errors = family.apply_link(shrunk_y) - family.apply_link(means)
    return link_errors * family.compute_variance(means) / fit.row_sd


def _has_large_effect(cells: Cells, fit: NullFit, y: Array) -> bool:
    """Return whether an F test prefers a cubic, a smooth or rough curve, or a step to the null.

    Rows are weighted as if the null's whole misfit were a random effect for each row, with the
    moment estimate of its variance (DerSimonian and Laird, 1986).
    """
    sqrt_weights = fit.design.sqrt_weights
    assert sqrt_weights is not None
    residuals = _compute_link_residuals(fit, y)
    complements = 1 - fit.design.leverages
    excess = max(residuals @ residuals - complements.sum(), 0)
    effect_variance = excess / (sqrt_weights**2 @ complements)
    scales = 1 / np.sqrt(1 + effect_variance * sqrt_weights**2)
    null_basis = orthonormalise(fit.design.basis * scales)
    residuals = project_off(null_basis, residuals * scales)

    def expand_terms(terms: Array) -> Array:
        return terms[:, cells.indices] * (sqrt_weights * scales)

    steps = expand_terms(np.tri(cells.count - 1, cells.count))
    step_norms = np.square(project_off(null_basis, steps)).sum(axis=1) + TINY_FLOAT64
    for terms, candidate_count in (
        (expand_terms(cells.build_cubics()), 1),
        (expand_terms(cells.build_curves(*SMOOTH_TERMS)), 1),
        (expand_terms(cells.build_curves(*ROUGH_TERMS)), 1),
        (steps[np.argsort((steps @ residuals) ** 2 / step_norms)[-1:]], len(steps)),
    ):
        basis = orthonormalise(np.vstack([null_basis, terms]))
        added_dof = len(basis) - len(null_basis)
        residual_dof = len(residuals) - len(basis)
        if min(added_dof, residual_dof) < 1:
            continue
        # The family's own variance is a lower bound.
        variance = max(
            np.square(project_off(basis, residuals)).sum() / residual_dof, np.mean(scales**2)
        )
        f_ratio = np.square(basis @ residuals).sum() / added_dof / variance
        if candidate_count * special.fdtrc(added_dof, residual_dof, f_ratio) < _LARGE_EFFECT_LEVEL:
            return True
    return False


def _is_overdispersed(cells: Cells, fit: NullFit, y: Array) -> bool:
    """Return whether Pearson's χ² rejects both a piecewise monotone curve and a rough one."""
    family, sqrt_weights = fit.family, fit.design.sqrt_weights
    assert family is not None
    assert sqrt_weights is not None
    residuals = fit.residuals[0]
    cell_weights = np.bincount(cells.indices, sqrt_weights**2) + TINY_FLOAT64
    cell_means = np.bincount(cells.indices, residuals * sqrt_weights) / cell_weights
    # A large effect raises the variance of some rows above that of the null fit.
    null_variances = family.compute_variance(y - residuals * fit.row_sd)
    variance_ratios = np.maximum(family.compute_variance(y) / null_variances, 1)
    blocks = cells.build_monotone_blocks(cell_means, cell_weights)
    for terms in blocks, cells.build_curves(*ROUGH_TERMS):
        basis = orthonormalise(
            np.vstack([fit.design.basis, terms[:, cells.indices] * sqrt_weights])
        )
        dof = len(y) - len(basis)
        chi2 = (project_off(basis, residuals) ** 2 / variance_ratios).sum()
        if not dof or special.chdtrc(dof, chi2) > _OVERDISPERSION_LEVEL:
            return False
    return True
