"""`kernstop test`: run `kernel_test` on columns of a file."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np

from kernstop.api import METHODS, kernel_test
from kernstop.cli.errors import handle_input_errors
from kernstop.cli.files import RowCounts, add_file_options, read_file
from kernstop.cli.options import (
    DEFAULT_RESAMPLES,
    add_shared_options,
    check_shared_options,
    get_column_options,
    parse_serial,
)
from kernstop.cli.output import print_json, print_text
from kernstop.data.columns import Variable
from kernstop.data.frames import MAX_X_COLUMNS
from kernstop.inference.arrays import Array
from kernstop.inference.kernel.axis import SCALES
from kernstop.inference.kernel.kernels import KERNELS
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.settings import CALIBRATIONS, MAX_RESAMPLES
from kernstop.io.selection import ColumnType, FileData
from kernstop.report.progress import track_progress
from kernstop.results.multiple import KernelTestResults
from kernstop.results.single import KernelTestResult
lazy from kernstop.report.style import save_figure

# Responses per call of `kernel_test`, and so per update of the progress bar.
BATCH_SIZE = 500
# By default, the resamples resolve p-values this many times smaller than Holm's smallest threshold.
HOLM_RESOLUTION = 5
FORWARDED_OPTIONS = ("null", "family", "method", "kernel", "scale", "calibration", "sigma")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernstop test",
        description="Test whether y depends on x, or departs from a line or a parabola in x.",
        epilog="example: kernstop test cars.csv --x speed --y dist --null linear --plot fit.png",
    )
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COL", "default": []}
    add = parser.add_argument
    add("--x", required=True, help="1 to 10 columns of numbers or dates", **columns)
    add("--y", required=True, help="the responses, tested separately", **columns)
    add("--null", choices=NULLS, default="constant", help="y's mean under the null (constant)")
    add("--adjust", help="covariates: numbers enter as splines, text as categories", **columns)
    add("--adjust-linear", help="covariates whose numbers enter as straight lines", **columns)
    add("--categorical", help="covariates whose numbers name categories", **columns)
    add("--by", metavar="COL", help="test whether these groups' curves differ, beyond a shift")
    add_shared_options(parser)
    add = parser.add_argument_group("the test").add_argument
    add("--method", choices=METHODS, default="adaptive")
    add("--kernel", choices=KERNELS, default="sobolev")
    add("--scale", choices=SCALES, default="rank")
    add("--calibration", choices=CALIBRATIONS, default="resample")
    add("--sigma", type=float, help="the noise's standard deviation, if known")
    add_file_options(parser)
    return parser


@handle_input_errors
def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    column_types = _get_column_types(options)
    if len(options.x) > MAX_X_COLUMNS:
        raise ValueError(f"--x must name at most {MAX_X_COLUMNS} columns; got {len(options.x)}")
    check_shared_options(options)
    results, row_counts = _test_responses(read_file(options, column_types), options)
    if len(results) == 1 and results[0].untestable:
        raise ValueError(results[0].summary())
    print_results = print_json if options.json else print_text
    print_results(results, row_counts, options.level)
    if options.plot:
        save_figure(results.plot(path=options.path), options.plot)
    return 0


def _get_column_types(options: argparse.Namespace) -> dict[str, ColumnType]:
    """Return the type of each column of x, y and the covariates."""
    names_and_types: list[tuple[list[str], ColumnType]] = [
        (options.x, "ordered"),
        (options.y, "number"),
        ([name for name in options.adjust if name not in options.categorical], "any"),
        (options.adjust_linear, "any"),
        (options.categorical, "label"),
    ]
    column_types: dict[str, ColumnType] = {}
    for names, column_type in names_and_types:
        for name in names:
            if name in column_types:
                raise ValueError(f"the column {name!r} is named twice; give each one role")
            column_types[name] = column_type
    return column_types


def _track_progress(batches: list[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    if len(batches) == 1:  # Avoids importing tqdm.
        yield from batches
        return
    with track_progress(sum(map(len, batches)), "responses", delay=1) as add_progress:
        for batch in batches:
            yield batch
            add_progress(len(batch))


def _test_responses(
    data: FileData, options: argparse.Namespace
) -> tuple[KernelTestResults, list[RowCounts]]:
    """Test each response on its complete rows, in batches with the same missing rows."""
    response_names = set(options.y)
    has_predictors = np.logical_and.reduce(
        [column.is_present for name, column in data.columns.items() if name not in response_names]
    )
    names_by_pattern: dict[bytes, list[str]] = {}
    for name in options.y:
        pattern = np.packbits(has_predictors & data.columns[name].is_present).tobytes()
        names_by_pattern.setdefault(pattern, []).append(name)
    batches = [
        batch
        for names in names_by_pattern.values()
        for batch in batched(names, BATCH_SIZE, strict=False)
    ]
    results: dict[str, KernelTestResult] = {}
    for batch in _track_progress(batches):
        is_complete = has_predictors & data.columns[batch[0]].is_present
        results.update(zip(batch, _test_batch(data, batch, is_complete, options), strict=True))
    return (
        KernelTestResults(tuple(results[name] for name in options.y)),
        [RowCounts.from_result(results[name], data) for name in options.y],
    )


def _test_batch(
    data: FileData, y_names: Sequence[str], is_complete: Array, options: argparse.Namespace
) -> KernelTestResults:
    if is_complete.sum() < 2:
        raise ValueError(f"too few rows: {is_complete.sum()} are complete for {y_names[0]!r}")
    rows = slice(None) if is_complete.all() else is_complete

    def select_columns(names: Sequence[str]) -> Any:
        columns = ((data.columns[name], name in options.categorical) for name in names if name)
        return {
            column.name: Variable(column.name, column.values[rows], is_categorical)
            for column, is_categorical in columns
        } or None

    n_resamples = options.resamples
    if n_resamples is None:
        n_resamples = round(HOLM_RESOLUTION * len(options.y) / options.level) - 1
        n_resamples = min(max(DEFAULT_RESAMPLES, n_resamples), MAX_RESAMPLES)
    results = kernel_test(
        select_columns(options.x),
        select_columns(y_names),
        covariates=select_columns([*options.adjust, *options.categorical]),
        linear_covariates=select_columns(options.adjust_linear),
        serial=parse_serial(options),
        n_resamples=n_resamples,
        screen_size=len(options.y),
        rng=options.seed,
        **{key: select_columns([name]) for key, name in get_column_options(options).items()},
        **{key: vars(options)[key] for key in FORWARDED_OPTIONS},
    )
    assert isinstance(results, KernelTestResults)
    return results
