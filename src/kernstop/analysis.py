"""Runs the pipeline on a `Dataset`, and converts its fits to `KernelTestResult` objects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kernstop.data.aggregation import resolve_aggregation
from kernstop.inference.arrays import Array
from kernstop.inference.dataset import Dataset
from kernstop.inference.fit import Fit
from kernstop.inference.inputs import AnalysisInputs, FittedValues
from kernstop.inference.method.base import Method
from kernstop.inference.noise.timeseries.series import Series
from kernstop.inference.notes import Note, NoteKind
from kernstop.inference.null.polynomials import HypothesisText
from kernstop.inference.pipeline import check_method
from kernstop.inference.settings import Settings
from kernstop.results.single import KernelTestResult, StatisticPath

TAIL_BOUND_NOTE = Note(
    NoteKind.TAIL_BOUND, "p is an analytic tail bound, which is smaller than the draws could show."
)
UNDECLARED_SERIES_NOTE = Note(
    NoteKind.UNDECLARED_SERIES,
    "Both x and the residuals are correlated in the order of the rows. If that is the order of "
    "time, this p is far too small: pass time= (--time).",
)
INDEPENDENT_TRIALS_NOTE = Note(
    NoteKind.INDEPENDENT_TRIALS,
    "Each trial counts as an independent row. If the trials of a row are correlated, this p is too "
    "small: pass proportions, with their trials as weights and a label for each row as groups.",
)
PREDICTIONS_NOTE = Note(
    NoteKind.LOOKS_LIKE_PREDICTIONS,
    "y looks like yes/no outcomes less their predicted risks. With rare outcomes this p is then "
    "far too small: use kernstop.check_predictions(outcomes, risks).",
)


def run_analysis(
    data: Dataset,
    settings: Settings,
    method: Method,
    rng: np.random.Generator | int | None,
    original_x: dict[str, Array],
    hypothesis_text: HypothesisText,
) -> list[KernelTestResult]:
    """Test every response of `data`.

    If the rows are a series, or their independence was only inferred, the test is also run under
    the opposite assumption, and each result reports both p-values.

    Parameters
    ----------
    data, settings, method
        The validated inputs.
    rng : numpy.random.Generator, int or None
        Supplies one seed for all random streams.
    original_x : dict of str to ndarray
        The columns of x in the caller's units, for curves and plots. The results keep the arrays.
    hypothesis_text : HypothesisText
        The templates with which the results describe the hypotheses.

    Returns
    -------
    list of KernelTestResult
        In the order of ``data.y_names``, including untestable responses.
    """
    data, settings = resolve_aggregation(data, settings)
    check_method(method, settings, data.n)
    response_count = len(data.y_names)
    settings = replace(settings, response_count=max(response_count, settings.response_count))
    inputs = AnalysisInputs(data, settings, method, int(np.random.default_rng(rng).integers(2**63)))
    pipeline = inputs.build_pipeline()
    dependence = pipeline.dependence
    is_series = dependence.times is not None

    check_autocorrelation = settings.serial == "auto" and not is_series and data.groups is None
    check_autocorrelation &= data.input_table is None  # Expansion makes equal rows adjacent.
    uses_series = np.full(response_count, is_series)
    fields: dict[int, dict[str, Any]] = {}
    for fit in pipeline.run(method, data.y, inputs.streams):
        if isinstance(fit, Fit):
            # On a short grid, the assumption is selected for each response.
            is_series_fit = is_series or isinstance(fit.calibration.model.noise, Series)
            uses_series[fit.response_indices] = is_series_fit
            fields.update(
                _extract_result_fields(fit, data, check_autocorrelation and not is_series_fit)
            )
        else:
            fields[fit.index] = {"untestable": fit.reason}
    if_independent = _compute_pvalues(inputs, uses_series, serial=False)
    if_series = _compute_pvalues(inputs, ~uses_series & dependence.is_inferred, serial=True)
    return [
        KernelTestResult(
            method=method.name,
            null=settings.null,
            x=original_x,
            y_name=y_name,
            n=pipeline.null.data.n,
            n_uninformative=data.n - pipeline.null.data.n,
            pvalue_if_independent=if_independent[index],
            pvalue_if_series=if_series[index],
            reading_is_guess=dependence.is_inferred,
            _inputs=inputs,
            _response_index=index,
            _hypothesis_text=hypothesis_text,
            **fields.pop(index),
        )
        for index, y_name in enumerate(data.y_names)
    ]


def _compute_pvalues(inputs: AnalysisInputs, is_needed: Array, *, serial: bool) -> Array:
    """Return each response's p-value with this `serial`, or None where `is_needed` is false."""
    pvalues = np.full(len(is_needed), None)
    if is_needed.any():
        pipeline = inputs.build_pipeline(serial=serial)
        for fit in pipeline.run(inputs.method, inputs.data.y, inputs.streams):
            if isinstance(fit, Fit):
                pvalues[fit.response_indices] = fit.outcome.pvalue.tolist()
    pvalues[~is_needed] = None
    return pvalues


def _resembles_prediction_residuals(fit: Fit, row: int) -> bool:
    """Return whether a response resembles rare binary outcomes minus their predicted risks.

    Such values lie in (-1, 1). Those of the common sign are small, and the others are large. The
    thresholds are heuristic, and decide only a note.
    """
    if fit.null.polynomial.has_intercept or fit.null_fit.family:
        return False
    residuals = fit.null_fit.residuals[row] * fit.null_fit.response_scale[row]
    if np.abs(residuals).max() >= 1:
        return False
    by_sign = residuals[residuals > 0], -residuals[residuals < 0]
    common, rare = sorted(by_sign, key=len, reverse=True)
    return bool(np.median(common) < 0.25 and (not len(rare) or np.median(rare) > 0.5))


def _extract_result_fields(
    fit: Fit, data: Dataset, check_autocorrelation: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the index and the `KernelTestResult` fields of each response in `fit`."""
    outcome = fit.outcome
    df = outcome.df
    family = fit.null_fit.family
    shared_notes = fit.get_notes()
    if data.input_table is not None and data.input_table.has_expanded_trials:
        shared_notes.append(INDEPENDENT_TRIALS_NOTE)
    least_pvalue = fit.min_pvalue
    steps, path_df, statistics, variances, critical_values = outcome.compute_path_statistics()
    effect_sizes = fit.compute_effect_sizes(variances)
    residuals, null_residuals = fit.compute_residuals()
    is_autocorrelated = fit.detect_autocorrelation(residuals) & check_autocorrelation
    # The fitted values of a sparse y would be dense, so they are computed on demand instead.
    fitted_values: list[FittedValues | None] = [None] * len(residuals)
    if isinstance(data.y, np.ndarray):
        fitted = fit.compute_fitted_values(data.y, residuals)
        del residuals  # For large n, reusing this memory is faster than allocating more.
        null_fitted = fit.compute_fitted_values(data.y, null_residuals)
        fitted_values = list(map(FittedValues, fitted, null_fitted, strict=True))

    for row, response_index in enumerate(fit.response_indices.tolist()):
        notes = [UNDECLARED_SERIES_NOTE] if is_autocorrelated[row] else []
        if _resembles_prediction_residuals(fit, row):
            notes.append(PREDICTIONS_NOTE)
        notes += shared_notes
        if outcome.is_bound[row]:
            notes.append(TAIL_BOUND_NOTE)
        critical = None if critical_values is None else critical_values[row].copy()
        fields = {
            "statistic": float(outcome.statistic[row]),
            "pvalue": float(outcome.pvalue[row]),
            "pvalue_is_bound": bool(outcome.is_bound[row]),
            "effect_size": float(effect_sizes[row]),
            "least_pvalue": least_pvalue,
            "steps": float(outcome.steps[row]),
            "df": float(df[row]),
            "at_limit": bool(outcome.at_limit[row]),
            "family": family.name if family else "gaussian",
            "covariates": dict(fit.null_fit.design.covariate_descriptions),
            "calibration": fit.format_calibration(int(outcome.resample_counts[row])),
            "noise_model": fit.calibration.noise_description,
            "caveats": tuple(notes),
            "path": StatisticPath(steps.copy(), path_df.copy(), statistics[row].copy(), critical),
            "_stored_fitted_values": fitted_values[row],
        }
        yield response_index, fields
