"""Recognition of dates that are stored as ISO 8601 text or as numbers such as 20200131."""

import datetime
import re

import numpy as np

from kernstop.data.objects import convert_objects, find_missing_objects
from kernstop.inference.arrays import Array

# The years of a date code. The range covers the longest instrumental records and projections.
MIN_YEAR = 1600
MAX_YEAR = 2300
# The fields that may follow YYYYMM, two digits each: the NumPy unit, first value and value count.
CODE_FIELDS = (("D", 1, 31), ("h", 0, 24), ("m", 0, 60), ("s", 0, 60))
# An arbitrary number is a valid code with probability 0.12 (YYYYMM) or under 0.04 (the others), so
# this many distinct values are all valid by chance with probability under 1e-4.
MIN_DISTINCT_MONTH_CODES = 5
MIN_DISTINCT_DAY_CODES = 3
# From this fraction of valid codes, the remainder are errors or sentinels in a column of dates.
MIN_VALID_FRACTION = 0.9
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?")
MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
OTHER_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3(\d\d){1,2}|\d\d?\.\d\d?\.\d{4}"
    rf"|\d{{4}}[- ]?(Q[1-4]|[MW]\d\d)|(\d\d?[- ])?{MONTH_NAME}[- ](\d\d?,? )?\d{{4}})( \d.*)?",
    re.IGNORECASE,
)


def decode_dates(values: Array, label: str) -> Array:
    """Return a column as datetime64 if it holds ISO 8601 text or date codes, or else unchanged.

    Raises
    ------
    ValueError
        If the column holds dates that are invalid or whose format is ambiguous. The message starts
        with `label`.
    """
    if values.ndim != 1 or not len(values):
        return values
    if values.dtype.kind in "iuf":
        return _decode_numbers(values, label)
    if isinstance(values[0], str):
        return _decode_texts(values, label)
    return values


def decode_iso_texts(values: Array, label: str) -> Array:
    """Return a column as datetime64 if it holds only ISO 8601 text, or else unchanged.

    This is the rule where text may also name categories. Missing values are allowed.
    """
    if values.dtype.kind not in "OUT":
        return values
    present = values[~find_missing_objects(values)] if values.dtype.kind == "O" else values
    if len(present) and all(isinstance(v, str) and ISO_DATE.fullmatch(v.strip()) for v in present):
        return _decode_iso_dates(values, label)
    return values


def _decode_texts(values: Array, label: str) -> Array:
    first = str(values[0]).strip()
    if OTHER_DATE.fullmatch(first) and not ISO_DATE.fullmatch(first):
        raise ValueError(
            f"{label} must hold dates or ISO 8601 text such as '2020-01-31', as other formats can "
            f"be ambiguous; got {first!r}. Convert it with pandas.to_datetime and a format"
        )
    if all(isinstance(text, str) and text.isdecimal() for text in values):
        dates = _decode_numbers(values.astype(float), label)
        return dates if dates.dtype.kind == "M" else values
    return _decode_iso_dates(values, label) if ISO_DATE.fullmatch(first) else values


def _decode_iso_dates(values: Array, label: str) -> Array:
    dates = values.astype(object)
    rows = np.flatnonzero(~find_missing_objects(dates))
    texts = [str(text).strip() for text in dates[rows]]
    # Text such as "2019-20" is a season or an identifier, not a month.
    if all(len(text) == len("YYYY-MM") for text in texts):
        if not all("01" <= text[-2:] <= "12" for text in texts):
            return values
        texts = [f"{text}-01" for text in texts]
    for row, text in zip(rows, texts, strict=True):
        try:
            dates[row] = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(
                f"{label} must hold only valid ISO 8601 dates; got {text!r} at index {row}"
            ) from None
    return convert_objects(dates, label)


def _decode_numbers(values: Array, label: str) -> Array:
    """Decode YYYYMM, YYYYMMDD, and the same followed by hours, minutes and seconds."""
    # A median of a few rows gives the code's length, and rules out most columns at little cost.
    sample = np.sort(values[:: max(1, len(values) // 9)])
    median = float(sample[len(sample) // 2])
    field_count = next(
        (k for k in range(len(CODE_FIELDS) + 1) if MIN_YEAR <= median / 100 ** (k + 1) <= MAX_YEAR),
        None,
    )
    if (
        field_count is None
        or not (np.abs(values.astype(float)) < 2**53).all()
        or (values % 1).any()
    ):
        return values
    codes, inverse = np.unique(values.astype(np.int64), return_inverse=True)
    if len(codes) < (MIN_DISTINCT_DAY_CODES if field_count else MIN_DISTINCT_MONTH_CODES):
        return values
    if not field_count and not _are_month_codes_plausible(codes, label):
        return values
    dates, is_valid = _convert_codes(codes, field_count)
    if is_valid.all():
        return dates[inverse]
    # Consecutive integers are a counter, even if the first few are valid codes.
    if is_valid.mean() >= MIN_VALID_FRACTION and np.ptp(codes) >= len(codes):
        raise ValueError(
            f"{label} holds date codes such as {codes[is_valid][0]}, but {codes[~is_valid][0]} is "
            "not a valid date; correct or drop that row, or rescale the values if they are numbers"
        )
    return values


def _are_month_codes_plausible(codes: Array, label: str) -> bool:
    """Return whether the last two digits vary, and reject those that suggest quarters or weeks."""
    years, periods = np.divmod(codes, 100)
    period_name = {4: "quarter", 52: "week", 53: "week"}.get(periods.max())
    has_consecutive_years = np.ptp(years) > 0 and (np.diff(years) <= 1).all()
    if period_name and periods.min() == 1 and has_consecutive_years:
        raise ValueError(
            f"{label} is ambiguous: {codes[periods.argmax()]} may be a year and a {period_name}; "
            "convert the values to dates such as 2020-01-31, or rescale them if they are numbers"
        )
    return bool(np.ptp(periods))


def _convert_codes(codes: Array, field_count: int) -> tuple[Array, Array]:
    """Return the dates of codes with `field_count` fields after YYYYMM, and their validity."""
    years, months = np.divmod(codes // 100**field_count, 100)
    is_valid = (years >= MIN_YEAR) & (years <= MAX_YEAR) & (months >= 1) & (months <= 12)
    month_starts = np.where(is_valid, 12 * (years - 1970) + months - 1, 0).astype("datetime64[M]")
    dates = month_starts.astype("datetime64[s]")
    for position, (unit, first, count) in enumerate(CODE_FIELDS[:field_count], 1):
        offsets = codes // 100 ** (field_count - position) % 100 - first
        is_valid &= (offsets >= 0) & (offsets < count)
        dates += offsets.astype(f"timedelta64[{unit}]")
    return dates, is_valid & (dates.astype("datetime64[M]") == month_starts)
