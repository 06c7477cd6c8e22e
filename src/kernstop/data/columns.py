"""Conversion of lists, arrays and data frames of any library to named NumPy columns."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals as nw

from kernstop.data.dates import decode_dates
from kernstop.data.objects import convert_objects, select_time_scale
from kernstop.inference.arrays import MAX_ELEMENTS, Array

MAX_ROWS = 10**7


class Variable(NamedTuple):
    """A named column whose values have not been validated."""

    name: str
    values: Array
    has_categorical_dtype: bool = False


def extract_variables(data: Any, argument: str) -> tuple[list[Variable], bool]:
    """Split `data` into columns.

    Parameters
    ----------
    data : array_like, series, data frame or dict
    argument : str
        The parameter's name, for error messages and for columns without a name.

    Returns
    -------
    variables : list of Variable
    is_table : bool
        Whether `data` is two-dimensional, even if it has one column.
    """
    shape: Any = getattr(data, "shape", None) or ((len(data),) if hasattr(data, "__len__") else ())
    if shape and shape[0] > MAX_ROWS:
        raise ValueError(f"{argument} has {shape[0]:,} rows; the limit is {MAX_ROWS:,}")
    if len(shape) == 2 and shape[0] * shape[1] > MAX_ELEMENTS:
        raise ValueError(
            f"{argument} has {shape[0]:,} rows and {shape[1]:,} columns; "
            f"the limit is {MAX_ELEMENTS:,} cells"
        )
    if is_sparse(data):
        raise ValueError(f"{argument} must be dense; got a sparse array. Pass {argument}.toarray()")
    # A pandas frame may repeat a name, or mix sparse and dense columns, which Narwhals rejects.
    if isinstance(data, dict) or (len(shape) == 2 and hasattr(data, "iloc")):
        return [to_variable(v, str(k))._replace(name=str(k)) for k, v in data.items()], True
    frame = _to_narwhals(data)
    if hasattr(frame, "iter_columns"):
        return [_convert_series(column, "") for column in frame.iter_columns()], True
    if hasattr(frame, "collect"):
        raise ValueError(f"{argument} must be an eager frame; got a lazy frame. Collect it first")
    try:
        variable = to_variable(data, argument)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError(f"{argument} must have rows of equal length") from error
    array = variable.values
    if array.ndim == 1:
        return [variable], False
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(f"{argument} must be one column or a table; got shape {array.shape}")
    return [to_variable(column, f"{argument}[{j}]") for j, column in enumerate(array.T)], True


def extract_single_variable(data: Any, argument: str) -> Variable:
    """Return the only column of `data`, which may be a table."""
    variables, _ = extract_variables(data, argument)
    if len(variables) != 1:
        raise ValueError(f"{argument} must be one column; got {len(variables)}")
    return variables[0]


def is_sparse(data: Any) -> bool:
    """Return whether `data` is a SciPy sparse array or matrix, without importing SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def to_variable(data: Any, default_name: str) -> Variable:
    """Convert a series or an array_like, which is called `default_name` if it has no name."""
    if isinstance(data, Variable):
        return data
    if isinstance(data, np.ndarray) and np.ma.isMaskedArray(data):
        filled = (
            data.filled("NaT") if data.dtype.kind in "mM" else data.astype(float).filled(np.nan)
        )
        return Variable(default_name, filled)
    series = _to_narwhals(data)
    if hasattr(series, "to_native"):
        return _convert_series(series, default_name)
    array = np.asarray(data)
    # NumPy converts a list that mixes numbers and strings to strings.
    may_be_mixed = not hasattr(data, "dtype") and array.dtype.kind == "U"
    array = np.asarray(data, object) if may_be_mixed else array
    return Variable(default_name, convert_objects(array, default_name))


def _to_narwhals(data: Any) -> Any:
    """Wrap a frame or a series of any library in Narwhals, and return other data unchanged."""
    if isinstance(data, np.ndarray | list | tuple | range):
        return data
    pd = nw.dependencies.get_pandas()
    pa = nw.dependencies.get_pyarrow()
    if pd and isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        data = pd.Series(data)
        if isinstance(data.dtype, pd.PeriodDtype):
            data = data.dt.to_timestamp()
        elif isinstance(data.dtype, pd.SparseDtype):
            data = data.sparse.to_dense()
    elif pa and isinstance(data, pa.Array | pa.RecordBatch):
        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data)
    return nw.from_native(data, pass_through=True, allow_series=True)


def _convert_series(series: Any, default_name: str) -> Variable:
    name = default_name if series.name in (None, "") else str(series.name)
    if series.dtype in (nw.Categorical, nw.Enum):
        levels = np.fromiter(series.to_list(), object, len(series))
        return Variable(name, convert_objects(levels, name), True)
    if series.dtype == nw.Datetime and series.dtype.time_zone:
        local, utc = (
            times.dt.replace_time_zone(None).to_numpy()
            for times in (series, series.dt.convert_time_zone("UTC"))
        )
        return Variable(name, select_time_scale(local, utc))
    return Variable(name, convert_objects(series.to_numpy(), name))


def get_date_index(data: Any) -> Variable | None:
    """Return the index of a pandas object if it holds dates or durations, and otherwise None."""
    if not hasattr(data, "iloc") or data.index.nlevels > 1:
        return None
    values = decode_dates(to_variable(data.index, "the index").values, "the index")
    return Variable("the date index", values) if values.dtype.kind in "mM" else None


def iterate_arguments(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each argument, or of each of its columns if it is a dict."""
    for name, data in arguments.items():
        if isinstance(data, dict):
            yield from ((f"{name}[{key!r}]", column) for key, column in data.items())
        else:
            yield name, data


def check_alignment(**arguments: Any) -> None:
    """Reject pandas objects whose indexes differ only in order, as rows are paired by position."""
    columns = iterate_arguments(arguments)
    indexes = [(name, data.index) for name, data in columns if hasattr(data, "iloc")]
    references: list[tuple[str, Any]] = []
    for name, index in indexes:
        if any(index.equals(reference) for _, reference in references):
            continue
        for reference_name, reference in references:
            if len(index) == len(reference) and index.isin(reference).all():
                raise ValueError(
                    f"{name} and {reference_name} have the same index labels in different orders; "
                    "align them, or pass arrays to pair the rows by position"
                )
        references.append((name, index))
