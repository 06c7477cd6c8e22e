"""Runs a method and its calibration on batches of responses: steps 7 and 8 of the pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, Streams
from kernstop.inference.calibration.base import Calibration
from kernstop.inference.calibration.parametric import FamilyBootstrap
from kernstop.inference.fit import Fit, select_largest_pvalues
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.method.base import Method, Test
from kernstop.inference.null.model import NullFit, NullModel, Untestable
from kernstop.inference.settings import Settings
from kernstop.inference.spectral_model import SpectralModel


class Batch(NamedTuple):
    """Responses that share a spectral model and a calibration."""

    settings: Settings
    null: NullModel
    axes: Sequence[Axis]
    null_fit: NullFit
    model: SpectralModel
    calibration_type: type[Calibration]
    pvalue_bounds: Array  # from `DominantEffectTest`; 1 where it has no evidence
    family_model: SpectralModel | None = None  # of independent rows, if `needs_family_test`
    # Second tests of the responses whose noise is shared or autocorrelated.
    dependent_batches: Sequence[Batch] = ()


def run_batches(
    method: Method, batches: Iterable[Batch | Untestable], streams: Streams, signals: Array | None
) -> Iterator[Fit | Untestable]:
    """Yield each response's fit. Of several tests of a response, it has the largest p-value."""
    # Consecutive batches with one model reuse its folds and random numbers.
    model: SpectralModel | None = None
    calibrations: dict[type[Calibration], Calibration] = {}
    for batch in batches:
        if isinstance(batch, Untestable):
            yield batch
            continue
        if batch.model is not model:
            model = batch.model
            run_test = method.prepare(model, streams)
            calibrations = {}
        if batch.calibration_type not in calibrations:
            calibration = batch.calibration_type(model, batch.settings, streams, method.dtype)
            calibrations[batch.calibration_type] = calibration
        fit = _compute_fit(batch, method, run_test, calibrations[batch.calibration_type], signals)
        fits = [replace(fit, outcome=fit.outcome.apply_bounds(batch.pvalue_bounds))]
        if batch.family_model is not None:
            calibration = FamilyBootstrap(batch.family_model, batch.settings, streams, method.dtype)
            run_family_test = method.prepare(batch.family_model, streams)
            family_fit = _compute_fit(batch, method, run_family_test, calibration, signals)
            fits.insert(0, fit.replace_pvalue(family_fit))
        dependent_fits = run_batches(method, batch.dependent_batches, streams, signals)
        fits += [other for other in dependent_fits if isinstance(other, Fit)]
        yield from select_largest_pvalues(fits)


def _compute_fit(
    batch: Batch, method: Method, run_test: Test, calibration: Calibration, signals: Array | None
) -> Fit:
    """Whiten the residuals, divide them by σ, and run the method and its calibration."""
    model = calibration.model
    null_fit = batch.null_fit
    known_sigma = batch.settings.sigma
    scale = null_fit.response_scale
    residuals = null_fit.residuals
    if not model.is_untransformed:
        residuals = model.compute_residuals(residuals)
    if calibration.knows_variance:
        sigma = scale
    elif known_sigma is None or method.uses_whole_path:
        sigma = scale * np.sqrt(np.vecdot(residuals, residuals) / model.residual_dof)
    else:
        sigma = np.full(len(scale), known_sigma * model.noise.whitened_sd)
    residuals = residuals * (scale / sigma)[:, None]
    if signals is not None:
        signals = batch.null.select_rows(signals[null_fit.response_indices])
        signals = model.compute_residuals(signals / null_fit.row_sd) / (known_sigma or 1.0)
    outcome = run_test(residuals, calibration, signals)
    sum_of_squares = np.vecdot(residuals, residuals)
    return Fit(batch.null, null_fit, batch.axes, calibration, sigma, sum_of_squares, outcome)
