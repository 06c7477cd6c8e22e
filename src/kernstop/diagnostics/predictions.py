"""`check_predictions`: a calibration test for the held-out predictions of any model."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernstop.analysis import run_analysis
from kernstop.data.columns import check_alignment, extract_single_variable, extract_variables
from kernstop.data.encoding import decode_date_variable, encode_numeric
from kernstop.data.frames import build_dataset
from kernstop.inference.dataset import Dataset
from kernstop.inference.kernel.kernels import Sobolev
from kernstop.inference.method.adaptive import Adaptive
from kernstop.inference.null.events import is_integer_valued
from kernstop.inference.null.families import BINOMIAL
from kernstop.inference.null.polynomials import HypothesisText
from kernstop.inference.settings import Settings
from kernstop.results.single import KernelTestResult

CALIBRATION_TEXT = HypothesisText(
    "matches its predictions at every {x}", "departs from its predictions along {x}"
)
# Risks are clipped to [MIN_RISK, 1 - MIN_RISK], so that a prediction of 0 or 1 has a finite logit.
MIN_RISK = 1e-9


def check_predictions(
    y: Any,
    predicted: Any,
    x: Any = None,
    *,
    weights: Any = None,
    freq_weights: Any = None,
    groups: Any = None,
    time: Any = None,
    n_resamples: int = 999,
    rng: np.random.Generator | int | None = None,
) -> KernelTestResult:
    """Test whether held-out predictions are calibrated, that is, equal to the mean of y.

    This is `kernel_test` with ``null="zero"`` and the predictions as an offset.

    Parameters
    ----------
    y : array_like, shape (n,)
        The observed outcomes.
    predicted : array_like, shape (n,)
        The predictions of a model that was not fitted to these rows. If y is 0 or 1 and they lie in
        [0, 1], they are treated as binomial risks, which may be very small. So are they if y is a
        proportion of successes, with its trials as `weights` or `freq_weights`.
    x : array_like, shape (n,) or (n, d), optional
        The columns along which to test. By default, the predictions themselves.
    weights, freq_weights, groups, time, n_resamples, rng
        As for `kernel_test`.

    Returns
    -------
    KernelTestResult

    Raises
    ------
    ValueError
        If the data have missing values or unequal lengths, or `predicted` equals y.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> risk = rng.uniform(size=300)
    >>> y = rng.uniform(size=300) < risk
    >>> check_predictions(y, risk**2, rng=rng).pvalue < 0.01
    True
    """
    options = {"weights": weights, "freq_weights": freq_weights, "groups": groups, "time": time}
    check_alignment(y=y, predicted=predicted, x=x, **options)
    outcome = extract_single_variable(y, "y")
    prediction = extract_single_variable(predicted, "predicted")
    offset = encode_numeric(prediction, "predicted", len(outcome.values))
    x_columns = [prediction]
    if x is not None:
        x_columns = [decode_date_variable(column, "x") for column in extract_variables(x, "x")[0]]
    arguments = {"y": y, "x": x, **options, "offset": offset}
    data = build_dataset(x_columns, [outcome], arguments, "zero", "rank")
    family = "gaussian"
    if _has_binomial_response(data) and offset.min() >= 0 and offset.max() <= 1:
        family = "binomial"
        data = replace(data, offset=BINOMIAL.apply_link(offset.clip(MIN_RISK, 1 - MIN_RISK)))
    # Evenly spaced predictions do not indicate a time series.
    serial = "auto" if x is not None or time is not None or data.date_index is not None else False
    settings = Settings(Sobolev(), "zero", "rank", serial, "resample", None, n_resamples, family)
    original_x = {column.name: column.values.copy() for column in x_columns}
    (result,) = run_analysis(data, settings, Adaptive(), rng, original_x, CALIBRATION_TEXT)
    if result.untestable:
        raise ValueError(f"{outcome.name} cannot be tested: the predictions match it exactly")
    return result


def _has_binomial_response(data: Dataset) -> bool:
    """Return whether y is 0 or 1, or a number of successes divided by the row's weight."""
    y = data.y[0]
    if y.min() < 0 or y.max() > 1:
        return False
    trials = data.freq_weights if data.weights is None else data.weights
    is_binary = bool(np.isin(y, (0, 1)).all())
    return is_binary or (trials is not None and is_integer_valued(np.append(trials, y * trials)))
