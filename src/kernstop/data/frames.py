"""Assembly of a validated `Dataset` that shares no memory with the caller's data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
lazy from scipy import sparse

from kernstop.data.columns import (
    Variable,
    extract_single_variable,
    extract_variables,
    get_date_index,
    iterate_arguments,
)
from kernstop.data.dates import decode_iso_texts
from kernstop.data.encoding import (
    decode_date_variable,
    encode_categorical,
    encode_numeric,
    format_label,
    has_dates,
    is_categorical,
)
from kernstop.inference.arrays import Array
from kernstop.inference.dataset import Covariate, Dataset
from kernstop.inference.null.polynomials import NULLS

MAX_X_COLUMNS = 10
# Limits on the groups of `by`: their number, and the rows in each.
MAX_CURVES = 12
MIN_CURVE_ROWS = 6


def build_dataset(
    x: list[Variable], y: list[Variable] | None, arguments: Mapping[str, Any], null: str, scale: str
) -> Dataset:
    """Validate and encode the data of one test.

    Parameters
    ----------
    x : list of Variable
    y : list of Variable or None
        None if ``arguments["y"]`` is sparse.
    arguments : mapping
        The data arguments of `kernel_test` as the caller passed them. Any may be absent or None.
        The first that has a pandas date index supplies `Dataset.date_index`.
    null, scale : str
        As for `kernel_test`.

    Returns
    -------
    Dataset
        With x of shape (d, n) and y of shape (n_responses, n).
    """
    if y == []:
        raise ValueError("y must have at least one column; got no columns")
    if not 1 <= len(x) <= MAX_X_COLUMNS:
        raise ValueError(f"x must have from 1 column to the limit of {MAX_X_COLUMNS}; got {len(x)}")
    n = len(x[0].values)
    if n < 2:
        raise ValueError(f"too few rows: x has {n}")
    x_columns = [encode_numeric(variable, "x", n, shift=scale != "none") for variable in x]
    for variable, column in zip(x, x_columns, strict=True):
        if column.min() == column.max() and null != "zero":
            raise ValueError(f"{format_label(variable, 'x')} is constant, so y cannot depend on it")

    fields = _encode_optional_columns(arguments, n)
    if arguments.get("by") is not None:
        if len(x) > 1 or null != "constant":
            raise ValueError(
                "by requires one x column and null='constant'; "
                f"got {len(x)} column(s) and null={null!r}"
            )
        fields |= _encode_by(
            extract_single_variable(arguments["by"], "by"), n, fields.get("freq_weights")
        )
    if y is None:
        responses = _encode_sparse_responses(arguments["y"], n)
        y_names = tuple(f"y[{j}]" for j in range(responses.shape[0]))
    else:
        responses = np.empty((len(y), n))
        y_names = tuple(variable.name for variable in y)
        for response, variable in zip(responses, y, strict=True):
            response[:] = encode_numeric(variable, "y", n)
    return Dataset(
        x=x_columns[0][None] if len(x) == 1 else np.array(x_columns),
        y=responses,
        x_names=tuple(variable.name for variable in x),
        y_names=y_names,
        x_origin=float(x[0].values[0] - x_columns[0][0]) if x[0].values.dtype.kind in "iu" else 0.0,
        covariates=tuple(_encode_covariates(arguments, n, shift=NULLS[null].has_intercept)),
        date_column=next((j for j, variable in enumerate(x) if has_dates(variable.values)), None),
        **fields,
    )


def _encode_optional_columns(arguments: Mapping[str, Any], n: int) -> dict[str, Any]:
    """Return the `Dataset` fields for groups, weights, time, offset and date index, if present."""
    fields: dict[str, Array] = {}
    for name in ("groups", "weights", "freq_weights", "time", "offset"):
        if arguments.get(name) is not None:
            variable = extract_single_variable(arguments[name], name)
            if name == "groups":
                fields[name] = encode_categorical(variable, name, n)
            elif name == "time":
                variable = decode_date_variable(variable, name)
                fields[name] = encode_numeric(variable, name, n, shift=True)
            else:
                fields[name] = encode_numeric(variable, name, n)
    if "groups" in fields and fields["groups"].max() == 0:
        raise ValueError("groups must label several independent groups; got one value")
    weights = fields.get("weights")
    if weights is not None and weights.min() <= 0:
        raise ValueError(
            f"weights must be positive; got {weights.min():g} at index {weights.argmin()}. "
            "Drop such rows first"
        )
    if "freq_weights" in fields:
        _check_freq_weights(fields["freq_weights"])
    # `time` takes precedence over an index, which then need not be valid.
    columns = () if "time" in fields else iterate_arguments(arguments)
    date_index = next(filter(None, (get_date_index(data) for _, data in columns)), None)
    if date_index is not None:
        fields["date_index"] = encode_numeric(date_index, date_index.name, n)
    return fields


def _check_freq_weights(counts: Array) -> None:
    is_invalid = (counts < 0) | (counts != counts.round())
    if is_invalid.any():
        index = is_invalid.argmax()
        raise ValueError(
            f"freq_weights must be non-negative whole numbers; got {counts[index]:g} at index "
            f"{index}. Pass sampling or precision weights as weights"
        )
    if counts.sum() < 2:
        raise ValueError(f"freq_weights must sum to at least 2; got {counts.sum():g}")


def _encode_covariates(arguments: Mapping[str, Any], n: int, shift: bool) -> Iterator[Covariate]:
    for name in ("covariates", "linear_covariates"):
        if arguments.get(name) is None:
            continue
        for variable in extract_variables(arguments[name], name)[0]:
            is_group_code = name == "covariates" and _is_group_code(variable, arguments)
            if not (is_group_code or variable.has_categorical_dtype):
                dates = decode_iso_texts(variable.values, format_label(variable, name))
                variable = variable._replace(values=dates)
            if is_group_code or is_categorical(variable):
                yield Covariate(variable.name, encode_categorical(variable, name, n), "categorical")
            else:
                values = encode_numeric(decode_date_variable(variable, name), name, n, shift=shift)
                yield Covariate(
                    variable.name, values, "smooth" if name == "covariates" else "linear"
                )


def _is_group_code(variable: Variable, arguments: Mapping[str, Any]) -> bool:
    """Return whether `variable` holds the same integers, dates or text as the argument groups."""
    values = variable.values
    if arguments.get("groups") is None:
        return False
    groups = extract_single_variable(arguments["groups"], "groups").values
    has_fractions = values.dtype.kind == "f" and (values != values.round()).any()
    return not has_fractions and np.array_equal(values, groups)


def _encode_by(variable: Variable, n: int, freq_weights: Array | None) -> dict[str, Any]:
    """Return the `Dataset` fields by, by_name and by_levels."""
    codes = encode_categorical(variable, "by", n)
    first_rows = np.unique(codes, return_index=True)[1]
    counts = np.bincount(codes, freq_weights)
    if not 2 <= len(counts) <= MAX_CURVES:
        raise ValueError(f"by must have from 2 to {MAX_CURVES} groups; got {len(counts):,}")
    levels = tuple(map(str, variable.values[first_rows]))
    if counts.min() < MIN_CURVE_ROWS:
        raise ValueError(
            f"by must have at least {MIN_CURVE_ROWS} rows in each group; "
            f"group {levels[counts.argmin()]!r} has {counts.min():.0f} rows"
        )
    return {"by": codes, "by_name": variable.name, "by_levels": levels}


def _encode_sparse_responses(y: Any, n: int) -> Any:
    """Return a CSR copy of y, of shape (n_responses, n)."""
    if y.shape[0] != n:
        raise ValueError(f"y has {y.shape[0]} rows, but x has {n}")
    responses = sparse.csr_array(y.reshape(n, -1).T, dtype=float, copy=True)
    if not np.isfinite(responses.data).all():
        raise ValueError("y has missing (NaN) or infinite values; drop those rows first")
    return responses
