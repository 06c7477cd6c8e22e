"""Conversion of aggregated data to the independent rows that the test analyses.

A frequency table is expanded to its individuals. `weights` do not declare independence, as they
may be sampling weights or the trials of overdispersed proportions. So a contingency table with
`weights` is merged to one row per cell, which is valid for any weights. Proportions are expanded
only if they are too few to estimate a dispersion; `inference/dispersion.py` examines the others.
A cell is a distinct combination of all columns but y and weights.
"""

from dataclasses import replace

import numpy as np

from kernstop.data.columns import MAX_ROWS
from kernstop.inference.arrays import MAX_ELEMENTS, Array, is_two_valued
from kernstop.inference.dataset import Dataset, InputTable
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.settings import Settings

# Heuristic: fewer rows cannot estimate a dispersion. Sign flips of 9 rows give no p below 1/256.
MIN_DISPERSION_ROWS = 10
# By family, how far a proportion may be from successes / trials. A declared one may be rounded to
# two decimals. Otherwise only exact equality distinguishes it from a measurement.
PROPORTION_TOLERANCES = {"binomial": 0.00501, "auto": 1e-12}
# Rows are a contingency table if their ties in y within cells are this many standard errors fewer
# than those of independent rows. Heuristic: merging independent rows is valid too.
MIN_TIE_DEFICIT = 3


def resolve_aggregation(data: Dataset, settings: Settings) -> tuple[Dataset, Settings]:
    """Return the rows to analyse, and the settings with the family that those rows imply.

    If the rows differ from the input's, `Dataset.input_table` maps between the two.
    """
    if data.freq_weights is not None:
        return _expand_frequency_table(data, settings.family), settings
    may_be_table = data.weights is not None and isinstance(data.y, np.ndarray)
    if not may_be_table or not settings.is_robust or settings.sigma is not None:
        return data, settings
    cells = _find_table_cells(data)
    if cells is None:
        assert data.weights is not None
        if not _has_trials(data, settings):
            return data, settings
        if data.n < MIN_DISPERSION_ROWS and data.weights.sum() <= _get_row_limit(data):
            return _expand_trials(data), settings
        return data, _infer_binomial_family(settings)
    merged, merged_settings = _merge_cells(data, cells, settings)
    if merged.n < MIN_DISPERSION_ROWS:
        raise ValueError(
            f"a contingency table with weights must have at least {MIN_DISPERSION_ROWS} "
            f"combinations of predictors, to tell counts from sampling weights; got {merged.n}. "
            "Pass counts of individuals as freq_weights"
        )
    return merged, merged_settings


def _expand_frequency_table(data: Dataset, family: str) -> Dataset:
    assert data.freq_weights is not None
    total = data.freq_weights.sum()
    if total > (row_limit := _get_row_limit(data)):
        raise ValueError(
            f"freq_weights must sum to at most {row_limit:,}; got {total:,.0f}. Pass the mean of y "
            "for each combination of predictors instead, with its count as weights"
        )
    counts = data.freq_weights.astype(np.intp)
    # Repeating a proportion would omit the variance between its trials.
    # Without a declared family, a y that varies within a cell is a measurement of individuals.
    has_proportions = (
        data.weights is None
        and _has_success_proportions(data, counts, family)
        and (family == "binomial" or not _count_tied_pairs(_encode_cells(data)))
    )
    if (
        family == "binomial"
        and data.weights is None
        and _has_fractions(data)
        and not has_proportions
    ):
        raise ValueError(
            "y times freq_weights must be whole numbers of successes for a binomial proportion; "
            "got fractions. Pass precision weights as weights"
        )
    expanded = _expand_rows(replace(data, freq_weights=None), counts, has_proportions)
    if expanded.groups is not None and expanded.groups.max() == 0:
        raise ValueError("groups must label several groups with positive freq_weights; got one")
    return expanded


def _get_row_limit(data: Dataset) -> int:
    return min(MAX_ROWS, MAX_ELEMENTS // max(data.y.shape[0], len(data.x), len(data.covariates)))


def _has_fractions(data: Dataset) -> bool:
    """Return whether y lies in [0, 1], and not only at the bounds."""
    y = data.y
    return isinstance(y, np.ndarray) and bool(y.min() >= 0 and y.max() <= 1 and (y % 1).any())


def _has_success_proportions(data: Dataset, trials: Array, family: str) -> bool:
    """Return whether y is a number of successes divided by `trials`."""
    if family not in PROPORTION_TOLERANCES or not _has_fractions(data):
        return False
    successes = data.y * trials
    errors = np.abs(successes - successes.round())
    return bool((errors <= PROPORTION_TOLERANCES[family] * trials).all())


def _has_trials(data: Dataset, settings: Settings) -> bool:
    """Return whether y and the weights are proportions and trials, with no declared dependence."""
    trials = data.weights
    return (
        trials is not None
        and data.groups is None
        and data.time is None
        and np.allclose(trials, trials.round(), rtol=1e-12, atol=0)
        and _has_success_proportions(data, trials, settings.family)
    )


def _infer_binomial_family(settings: Settings) -> Settings:
    """Return `settings` with the family that "auto" selects for individual outcomes of 0 and 1."""
    if settings.family == "auto" and NULLS[settings.null].has_intercept:
        return replace(settings, family="binomial")
    return settings


def _expand_trials(data: Dataset) -> Dataset:
    assert data.weights is not None
    trials = data.weights.round().astype(np.intp)
    return _expand_rows(replace(data, weights=None), trials, splits_proportions=True)


def _expand_rows(data: Dataset, counts: Array, splits_proportions: bool) -> Dataset:
    """Repeat each row `counts` times. If `splits_proportions`, y becomes outcomes of 0 and 1."""
    source_indices = np.repeat(np.arange(data.n), counts)
    starts = counts.cumsum() - counts
    if splits_proportions:
        trial_indices = np.arange(len(source_indices)) - starts[source_indices]
        y = (trial_indices < (data.y * counts).round()[:, source_indices]).astype(float)
    else:
        y = data.y[:, source_indices]
    analysed_indices = np.where(counts > 0, starts, -1)
    table = InputTable(data.y, source_indices, analysed_indices, splits_proportions)
    return replace(data.take(source_indices), y=y, input_table=table)


def _encode_combinations(columns: list[Array]) -> Array:
    """Return a code from 0 for each distinct combination of the values of `columns`."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        levels, column_codes = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(levels) + column_codes, return_inverse=True)[1]
        if codes.max() == len(codes) - 1:
            break
    return codes


def _encode_cells(data: Dataset) -> Array:
    optional_columns = (data.groups, data.time, data.date_index, data.offset, data.by)
    return _encode_combinations(
        [
            *data.x,
            *(covariate.values for covariate in data.covariates),
            *(column for column in optional_columns if column is not None),
        ]
    )


def _count_tied_pairs(codes: Array) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / 2)


def _find_table_cells(data: Dataset) -> Array | None:
    """Return the cell of each row if the rows are a contingency table, and otherwise None.

    Such a table lists the values of y in each cell, so its rows tie in y less often than
    independent rows do, and their residuals cancel.
    """
    assert data.weights is not None
    if not np.ptp(data.weights) or len(np.unique(data.y[0])) > data.n / 2:
        return None
    cells = _encode_cells(data)
    pair_count = _count_tied_pairs(cells)
    if not pair_count:
        return None
    outcomes = _encode_combinations(list(data.y))
    tie_count = _count_tied_pairs(_encode_combinations([cells, outcomes]))
    # A table of a few cells has too few pairs for the significance test below.
    if outcomes.max() == 1 and not tie_count and 2 * pair_count > cells.max():
        return cells
    tie_probability = _count_tied_pairs(outcomes) / (data.n * (data.n - 1) / 2)
    standard_error = np.sqrt(pair_count * tie_probability * (1 - tie_probability))
    has_deficit = pair_count * tie_probability - tie_count > MIN_TIE_DEFICIT * standard_error
    return cells if has_deficit else None


def _merge_cells(data: Dataset, cells: Array, settings: Settings) -> tuple[Dataset, Settings]:
    """Replace the rows of each cell by their weighted mean of y and their total weight."""
    assert data.weights is not None
    y = data.y
    is_binary = bool(is_two_valued(y).all())
    if is_binary:
        settings = _infer_binomial_family(settings)
    if is_binary and settings.family == "binomial" and (y.min() < 0 or y.max() > 1):
        y = (y > y.min(axis=1, keepdims=True)).astype(float)
    first_indices = np.unique(cells, return_index=True)[1]
    weights = np.bincount(cells, data.weights)
    means = np.array([np.bincount(cells, data.weights * response) for response in y]) / weights
    table = InputTable(y, first_indices, cells)
    return replace(data.take(first_indices), y=means, weights=weights, input_table=table), settings
