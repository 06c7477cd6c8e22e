"""Every representation of the same dates gives the same result, in every role and entry point."""

import json
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kernstop import check, check_predictions, kernel_test
from kernstop.cli.main import main

ROW_COUNT = 60
# Both cross a new year, a leap day and a change to daylight saving time. The days have gaps.
DAYS = pd.date_range("2019-12-01", periods=150)[np.arange(150) % 5 < 2]
MONTHS = pd.date_range("2019-01-01", periods=ROW_COUNT, freq="MS")
X, NOISE = np.random.default_rng(0).normal(size=(2, ROW_COUNT)).cumsum(axis=1).round(3)
Y = (0.2 * X + NOISE).round(3)
REPRESENTATIONS = {
    "nanoseconds": DAYS.as_unit("ns"),
    "date objects": pd.Index(DAYS.date),
    "datetime objects": pd.Index(DAYS.to_pydatetime(), object),
    "periods": DAYS.to_period("D"),
    "time zone": DAYS.tz_localize("Europe/Berlin"),
    "arrow timestamps": DAYS.astype("timestamp[us][pyarrow]"),
    "arrow dates": DAYS.astype("date32[pyarrow]"),
    "categorical": pd.CategoricalIndex(DAYS),
    "durations": DAYS - DAYS[0],
    "ISO text": DAYS.strftime("%Y-%m-%d"),
    "ISO text with offsets": DAYS.tz_localize("Europe/Berlin").astype(str),
    "integer codes": DAYS.strftime("%Y%m%d").astype(int),
    "float codes": DAYS.strftime("%Y%m%d").astype(float),
    "text codes": DAYS.strftime("%Y%m%d"),
    "codes with seconds": DAYS.strftime("%Y%m%d123059").astype(int),
}
MONTH_REPRESENTATIONS = {
    "periods": MONTHS.to_period("M"),
    "datetime64[M]": MONTHS.to_numpy().astype("datetime64[M]"),
    "ISO text": MONTHS.strftime("%Y-%m"),
    "integer codes": MONTHS.strftime("%Y%m").astype(int),
}
ROLES = {
    "x": lambda dates: kernel_test(dates, Y, null="linear", rng=0),
    "time": lambda dates: kernel_test(X, Y, time=dates, rng=0),
    "index": lambda dates: kernel_test(pd.Series(X, dates), pd.Series(Y, dates), rng=0),
    "index in a dict": lambda dates: kernel_test({"x": pd.Series(X, dates)}, Y, rng=0),
    "predictions": lambda dates: check_predictions(Y, 0.2 * X, x=dates, rng=0),
}
COMMAND_OPTIONS = {"x": ["--x", "date", "--null", "linear"], "time": ["--x", "x", "--time", "date"]}


@cache
def get_expected(role, is_monthly=False):
    """Return the result for a DatetimeIndex. An index must give the result of `time`."""
    result = ROLES["time" if "index" in role else role](MONTHS if is_monthly else DAYS)
    assert result.pvalue_if_independent is not None
    return result


def assert_same_result(actual, expected):
    assert actual["noise_model"] == expected.noise_model
    assert actual["pvalue"] == expected.pvalue
    assert actual["statistic"] == pytest.approx(expected.statistic, rel=1e-6)


def get_fields(result):
    return {name: getattr(result, name) for name in ("noise_model", "pvalue", "statistic")}


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("name", REPRESENTATIONS)
def test_days_match_datetime_index(name, role):
    assert_same_result(get_fields(ROLES[role](REPRESENTATIONS[name])), get_expected(role))


@pytest.mark.parametrize("role", ["x", "time", "index"])
@pytest.mark.parametrize("name", MONTH_REPRESENTATIONS)
def test_months_match_datetime_index(name, role):
    actual = ROLES[role](MONTH_REPRESENTATIONS[name])
    assert_same_result(get_fields(actual), get_expected(role, is_monthly=True))


@pytest.mark.parametrize("role", ["x", "time"])
@pytest.mark.parametrize("convert", [list, pl.Series, pa.array])
def test_other_containers_match_datetime_index(convert, role):
    assert_same_result(get_fields(ROLES[role](convert(list(DAYS.date)))), get_expected(role))


@pytest.mark.parametrize("name", ["date objects", "periods", "ISO text", "integer codes"])
def test_check_matches_datetime_index(name):
    frame = pd.DataFrame({"x": X, "y": Y})
    actual = check("y ~ x", frame.set_axis(REPRESENTATIONS[name]), rng=0).tested["x"]
    assert_same_result(get_fields(actual), check("y ~ x", frame, time=DAYS, rng=0).tested["x"])


def test_check_treats_a_coded_variable_as_time():
    frame = pd.DataFrame({"date": REPRESENTATIONS["integer codes"], "y": Y})
    assert "serial" in check("y ~ date", frame, rng=0).tested["date"].noise_model


@pytest.mark.parametrize("argument", ["covariates", "linear_covariates"])
@pytest.mark.parametrize("name", ["date objects", "ISO text", "integer codes"])
def test_covariate_matches_dates(name, argument):
    expected, actual = (
        kernel_test(X, Y, rng=0, **{argument: dates}) for dates in (DAYS, REPRESENTATIONS[name])
    )
    assert_same_result(get_fields(actual), expected)


@pytest.fixture
def panel(tmp_path):
    """Four rows for each of 15 dates in ISO text, and the path of their file."""
    frame = pd.DataFrame({"date": np.resize(REPRESENTATIONS["ISO text"][:15], 60), "x": X, "y": Y})
    frame.to_csv(tmp_path / "panel.csv", index=False)
    return frame, str(tmp_path / "panel.csv")


@pytest.mark.parametrize(
    ("options", "get_arguments", "is_categorical"),
    [
        ("--adjust date", lambda date: {"covariates": date}, False),
        ("--adjust-linear date", lambda date: {"linear_covariates": date}, False),
        ("--categorical date", lambda date: {"covariates": date.astype("category")}, True),
        ("--adjust date --groups date", lambda date: {"covariates": date, "groups": date}, True),
    ],
)
def test_iso_covariate_matches_command(panel, capsys, options, get_arguments, is_categorical):
    frame, path = panel
    expected = kernel_test(frame["x"], frame["y"], rng=0, **get_arguments(frame["date"]))
    assert main(["test", path, "--x", "x", "--y", "y", "--json", *options.split()]) == 0
    record = json.loads(capsys.readouterr().out)
    assert_same_result(record, expected)
    assert record["covariates"] == expected.covariates
    assert ("categories" in expected.covariates["date"]) == is_categorical


@pytest.mark.parametrize("term", ["date", "C(date)"])
def test_iso_term_matches_command(panel, capsys, term):
    frame, path = panel
    expected = check(f"y ~ x + {term}", frame, rng=0)
    assert main(["check", path, f"y ~ x + {term}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["pvalue"] == pytest.approx(expected.pvalue)
    assert ("date" in expected.tested) == (term == "date")


@pytest.mark.parametrize("labels", [["2019-20", "2020-21", "2021-22"], ["2020-01-31", "baseline"]])
def test_labels_that_resemble_dates_are_categories(labels):
    result = kernel_test(X, Y, covariates={"label": np.resize(labels, ROW_COUNT)}, rng=0)
    assert result.covariates["label"] == f"{len(labels)} categories"


FILE_CASES = {
    **{
        date_format: ("csv", DAYS.strftime(date_format))
        for date_format in ("%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y/%m/%d")
    },
    "offsets": ("csv", REPRESENTATIONS["time zone"]),
    **{
        f"parquet {name}": ("parquet", REPRESENTATIONS[name])
        for name in ("nanoseconds", "date objects", "periods", "time zone", "integer codes")
    },
}


@pytest.mark.parametrize("role", COMMAND_OPTIONS)
@pytest.mark.parametrize("name", FILE_CASES)
def test_command_matches_python(name, role, tmp_path, capsys):
    file_format, dates = FILE_CASES[name]
    path = tmp_path / f"data.{file_format}"
    getattr(pd.DataFrame({"date": dates, "x": X, "y": Y}), f"to_{file_format}")(path)
    assert main(["test", str(path), "--y", "y", "--json", *COMMAND_OPTIONS[role]]) == 0
    assert_same_result(json.loads(capsys.readouterr().out), get_expected(role))


@pytest.mark.parametrize("role", ["x", "time", "index"])
@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (DAYS.strftime("%d/%m/%Y"), "ambiguous; got '01/12/2019'"),
        ([*REPRESENTATIONS["integer codes"][:-1], 20200431], "20200431 is not a valid date"),
        ([*REPRESENTATIONS["integer codes"][:-1], 99999999], "99999999 is not a valid date"),
        ([*REPRESENTATIONS["ISO text"][:-1], "2020-04-31"], "got '2020-04-31' at index 59"),
        ([200001 + i // 4 * 100 + i % 4 for i in range(ROW_COUNT)], "a year and a quarter"),
        ([201901 + i // 52 * 100 + i % 52 for i in range(ROW_COUNT)], "a year and a week"),
    ],
)
def test_ambiguous_or_invalid_dates_are_rejected(dates, message, role):
    with pytest.raises(ValueError, match=message):
        ROLES[role](dates)


@pytest.mark.parametrize(
    "numbers",
    [
        np.random.default_rng(0).integers(190_000, 210_000, ROW_COUNT),
        np.random.default_rng(0).integers(19_000_000, 21_000_000, ROW_COUNT),
        np.repeat(np.arange(160_001, 220_000, 5_000), 5),  # lower bounds of income brackets
    ],
)
def test_numbers_of_the_same_magnitude_are_not_dates(numbers):
    expected = kernel_test(numbers / 1024, Y, null="linear", rng=0)
    assert_same_result(get_fields(ROLES["x"](numbers)), expected)
