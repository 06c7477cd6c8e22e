"""Aggregates stored replications into tables, one block at a time to bound memory use."""

import csv
import io
from collections.abc import Iterable
from typing import Any, TextIO

import numpy as np
import pandas as pd

from kernstop.inference.arrays import Array
from kernstop.report.machine import describe_environment
from kernstop.study.config.settings import SETTINGS
from kernstop.study.results.csv_text import escape_formula
from kernstop.study.results.differences import (
    DIFFERENCE_COLUMNS,
    compare_methods,
    estimate_mean,
    mark_self_calibrated,
)
from kernstop.study.results.monte_carlo import estimate_rate, is_oversized
from kernstop.study.results.replay import StudySnapshot
from kernstop.study.results.study_results import StudyResults
from kernstop.study.storage.blocks import Block, Plan
from kernstop.study.storage.store import FIELDS, NULL_PVALUE, Extras

NOMINAL_LEVELS = np.arange(1, 101) / 100
_RESERVED_COLUMNS = (
    *("scenario", "replication", "rate", "se", "ci_low", "ci_high", "oversized", "rejections"),
    *("df_mean", "failures", "self_calibrated", "strict", "versus", "message", "pairs"),
)
_RESERVED_PREFIXES = ("strict_", "steps_", "own_")
_CHUNK_ROWS = 100_000

type Row = dict[str, Any]


def summarise_blocks(
    plan: Plan,
    blocks: Iterable[tuple[Block, Array, Extras, Array]],
    extra_names: list[str],
    failure_rows: list[tuple[str, int, str, str]],
    csv_file: TextIO,
) -> StudyResults:
    """Build the tables of a study, and stream replications.csv to `csv_file`.

    Parameters
    ----------
    blocks
        Each block with its values (methods, c, replications, FIELDS), its extras
        (methods, c, replications) and its seconds per test (methods,).
    extra_names
        The names of the extras that occur in any block.
    failure_rows
        The rows of failures.csv.
    """
    config = _build_config(plan)
    methods = list(plan.study.method)
    extra_columns = [_name_extra_column(name, extra_names) for name in extra_names]
    cell_rows: list[Row] = []
    difference_rows: list[Row] = []
    timing_rows = []
    names_seeing_signal = set()
    null_counts = {name: np.zeros(len(NOMINAL_LEVELS), int) for name in methods}
    key_columns = ["scenario", "method", "n", "c"] if config["scenarios"] else ["method", "n", "c"]
    header = [*key_columns, "replication", *FIELDS, *extra_columns]
    csv.writer(csv_file, lineterminator="\n").writerow(header)

    for block, values, extras, seconds in blocks:
        for name, duration in zip(methods, seconds, strict=True):
            if block.includes_cell(name):
                timing_rows.append((block.scenario, name, block.n, duration))
        for j, c in enumerate(config["c"]):
            key = {"scenario": block.scenario, "n": block.n, "c": c}
            included = [(i, name) for i, name in enumerate(methods) if block.includes_cell(name, c)]
            for i, name in included:
                completed = np.flatnonzero(~np.isnan(values[i, j, :, 0]))
                cell = values[i, j, completed]
                missing = np.full(len(completed), np.nan)
                columns = [
                    extras[e][i, j, completed] if e in extras else missing for e in extra_names
                ]
                if NULL_PVALUE in extras and not np.isnan(extras[NULL_PVALUE][i, j]).all():
                    names_seeing_signal.add(name)
                row = key | {"method": name} | _summarise_cell(cell, config)
                for column, extra in zip(extra_columns, columns, strict=True):
                    if column != NULL_PVALUE:
                        row[column], row[f"{column}_se"] = estimate_mean(extra)
                cell_rows.append(row)
                labels = [row[column] for column in key_columns]
                _write_rows(csv_file, labels, completed, np.column_stack([cell, *columns]))
                if c == 0:
                    null_counts[name] += count_rejections(cell[:, 0])
            pvalues = {name: values[i, j, :, 0] for i, name in included}
            differences = compare_methods(pvalues, config["level"], plan.study.reference)
            difference_rows += [key | difference for difference in differences]

    config["method_properties"] = {
        "plugins": plan.plugin_names,
        "knowing_sigma": plan.methods_knowing_sigma,
        "seeing_signal": [name for name in methods if name in names_seeing_signal],
        "without_null": plan.methods_without_null,
        "statistic_calibrations": plan.statistic_calibrations,
    }
    tables = {
        "summary": _build_summary_table(pd.DataFrame(cell_rows), plan),
        "differences": pd.DataFrame(difference_rows, columns=DIFFERENCE_COLUMNS),
        "timing": pd.DataFrame(timing_rows, columns=["scenario", "method", "n", "seconds"]),
    }
    for table in tables.values():
        mark_self_calibrated(table, config)
        if not config["scenarios"]:
            del table["scenario"]
    return StudyResults(
        config=config,
        command=plan.format_command(None),
        environment=describe_environment(),
        uniformity=build_uniformity_table(null_counts),
        failures=pd.DataFrame(failure_rows, columns=["method", "failures", "message", "replay"]),
        snapshot=StudySnapshot(plan.study, plan.sources),
        **tables,
    )


def count_rejections(pvalues: Array) -> Array:
    """Return the number of `pvalues` at or below each of `NOMINAL_LEVELS`."""
    return np.searchsorted(np.sort(pvalues), NOMINAL_LEVELS, "right")


def build_uniformity_table(null_counts: dict[str, Array]) -> pd.DataFrame:
    """Return each method's null rejection rates, from its output of `count_rejections`."""
    counts = np.array(list(null_counts.values()))
    return pd.DataFrame(
        {
            "method": np.repeat(list(null_counts), len(NOMINAL_LEVELS)),
            "nominal": np.tile(NOMINAL_LEVELS, len(counts)),
            **estimate_rate(counts.ravel(), counts[:, -1].repeat(len(NOMINAL_LEVELS))),
        }
    ).dropna()


def _build_config(plan: Plan) -> dict[str, Any]:
    """Return the study's config, with the metadata that its tables and figures need."""
    config = plan.study.to_config()
    if config["scenarios"]:
        config["scenario_labels"] = plan.study.get_scenario_labels()
    swept_values = plan.study.get_swept_values()
    if swept_values:
        config["swept"] = list(next(iter(swept_values.values())))
    statistic_names = {name for names in plan.statistic_calibrations.values() for name in names}
    plugin_names = [name for name in plan.plugin_names if name not in statistic_names]
    if plugin_names and any(block.settings["calibration"] != "normal" for block in plan.blocks):
        config["self_calibrated"] = plugin_names
    mismatches = {
        scenario: sentence
        for scenario, sentence in plan.study.describe_sigma_mismatches().items()
        if plan.methods_knowing_sigma.get(scenario) != []
    }
    if mismatches:
        config["sigma_mismatch"] = mismatches
    return config


def _name_extra_column(name: str, extra_names: list[str]) -> str:
    """Return the column name of an extra, prefixed if `name` collides with another column."""
    if name.endswith("_se") and name.removesuffix("_se") in extra_names:
        return f"own_{name}_value"
    if name in _RESERVED_COLUMNS or name in SETTINGS or name.startswith(_RESERVED_PREFIXES):
        return f"own_{name}"
    return name


def _write_rows(file: TextIO, labels: list[Any], replications: Array, values: Array) -> None:
    # One %-format per cell is four times as fast as DataFrame.to_csv, and this step is serial.
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(escape_formula, labels))
    prefix = buffer.getvalue().removesuffix("\r\n").replace("%", "%%")
    has_values = ~np.isnan(values).all(axis=0)
    template = ",".join([prefix, "%d", *("%.10g" if flag else "" for flag in has_values)]) + "\n"
    rows = np.column_stack([replications, values[:, has_values]])
    for chunk in np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS)):
        file.write(template * len(chunk) % tuple(chunk.ravel().tolist()))


def _summarise_cell(values: Array, config: dict[str, Any]) -> Row:
    pvalue, _, steps, df, at_limit = values.T if len(values) else np.full((len(FIELDS), 1), np.nan)
    # Quartiles by the inverse empirical distribution function, so that each is an observed step.
    quartiles = np.sort(steps)[np.ceil(np.array([0.25, 0.5, 0.75]) * len(steps)).astype(int) - 1]
    return {
        "replications": len(values),
        "rejections": int(np.sum(pvalue <= config["level"])),
        "strict_rejections": int(np.sum(pvalue <= config["strict_level"])),
        **dict(zip(("steps_q1", "steps_median", "steps_q3"), quartiles, strict=True)),
        "df_mean": round(df.mean(), 3),
        "at_limit": at_limit.mean(),
        "failures": config["replications"] - len(values),
    }


def _build_summary_table(cells: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    oversized = {
        key
        for key, group in cells[cells["c"] == 0].groupby(["scenario", "method"])
        if is_oversized(
            group["rejections"].to_numpy(), group["replications"].to_numpy(), plan.study.level
        )
    }
    trials = cells["replications"].to_numpy()
    strict_rates = estimate_rate(cells["strict_rejections"].to_numpy(), trials)
    summary = cells[["scenario", "method", "n", "c", "replications"]].assign(
        **estimate_rate(cells["rejections"].to_numpy(), trials),
        oversized=pd.MultiIndex.from_frame(cells[["scenario", "method"]]).isin(oversized),
        **{f"strict_{name}": values for name, values in strict_rates.items()},
    )
    swept_values = plan.study.get_swept_values()
    for index, key in enumerate(next(iter(swept_values.values()), ()), 1):
        summary.insert(index, key, [swept_values[name][key] for name in summary["scenario"]])
    return summary.join(cells.loc[:, "steps_q1":])
