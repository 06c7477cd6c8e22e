"""`SweepResults`, and the combined table and figure of a multirun sweep."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from kernstop.report.text_table import make_printable
from kernstop.study.results.study_results import StudyResults
from kernstop.study.storage.outputs import SWEEP_FILE, publish_files, reject_shard_directory
from kernstop.study.storage.store import DiskStore
lazy from kernstop.study.results.files import write_csv, write_figure

# The values of the swept keys, as typed, and the results at those values.
type SweepRun = tuple[dict[str, str], StudyResults]

# Python and Hydra differ in how they quote and space a list.
_IGNORED_CHARACTERS = str.maketrans("", "", " '\"")


@dataclass(frozen=True, eq=False, repr=False)
class SweepResults:
    """The runs of `kernstop run --multirun`, as `load` returns them for its top directory.

    Each table stacks the runs' tables of the same name, with a column for each swept key.

    Attributes
    ----------
    runs : dict of StudyResults
        Each run by the name of its directory, in the order of the sweep.
    swept_values : dict of dict
        The text of each run's swept values, by the same names.
    out : Path
        The top directory.
    x_axis : str or None
        The default horizontal axis of `plot`.

    Examples
    --------
    >>> import kernstop
    >>> sweep = kernstop.load("sweep")  # doctest: +SKIP
    >>> sweep.summary.groupby("step_size")["rate"].max()  # doctest: +SKIP
    >>> sweep.get_run(step_size=0.5).adjusted_power()  # doctest: +SKIP
    """

    runs: dict[str, StudyResults]
    swept_values: dict[str, dict[str, str]]
    out: Path
    x_axis: str | None = None

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The rejection rates of all runs."""
        return _stack_tables(self._list_runs(), "summary")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The paired differences within each run."""
        return _stack_tables(self._list_runs(), "differences")

    @cached_property
    def timing(self) -> pd.DataFrame:
        """The seconds per test in all runs."""
        return _stack_tables(self._list_runs(), "timing")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The failed replications of all runs."""
        return _stack_tables(self._list_runs(), "failures")

    @cached_property
    def replications(self) -> pd.DataFrame:
        """One row per test of all runs, read on first access."""
        return _stack_tables(self._list_runs(), "replications")

    def get_run(self, **values: Any) -> StudyResults:
        """Return the one run that has these swept values.

        Parameters
        ----------
        **values
            Values by swept key. Pass a dotted key as `**{"kernel.bandwidth": 0.05}`.

        Returns
        -------
        StudyResults

        Raises
        ------
        ValueError
            If `values` match no run, or several.
        """
        names = [
            name
            for name, swept in self.swept_values.items()
            if all(key in swept and match_value(swept[key], values[key]) for key in values)
        ]
        if len(names) != 1:
            raise ValueError(
                f"values must select one of the runs {'; '.join(self.runs)}; "
                f"got {values}, which matches {len(names)}"
            )
        return self.runs[names[0]]

    def plot(self, x: str | None = None, **options: Any) -> Figure:
        """Plot the rejection rates of all runs.

        Parameters
        ----------
        x : str, optional
            The horizontal axis: "n", "c" or a swept key.
        **options
            As for `StudyResults.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return _combine_runs(self._list_runs()).plot(x or self.x_axis, **options)

    def _list_runs(self) -> list[SweepRun]:
        return [(self.swept_values[name], run) for name, run in self.runs.items()]

    def __repr__(self) -> str:
        keys = ", ".join(next(iter(self.swept_values.values())))
        lines = [f"Sweep over {keys}, with the runs:", *(f"  {name}" for name in self.runs)]
        return make_printable("\n".join([*lines, f"Files: {self.out}"]))


def match_value(text: str, value: Any) -> bool:
    """Return whether `text`, a swept value as typed or as written in a CSV file, means `value`."""
    try:
        return f"{float(text):.10g}" == f"{float(value):.10g}"
    except ValueError, TypeError:
        if value is None or isinstance(value, bool):
            return text.lower() == json.dumps(value)
        return text.translate(_IGNORED_CHARACTERS) == str(value).translate(_IGNORED_CHARACTERS)


def write_sweep(runs: Sequence[SweepRun], output_directory: Path, x: str | None) -> Path | None:
    """Write summary.csv, sweep.json and a figure against `x`. Return the archive, if any."""
    reject_shard_directory(output_directory)
    results = _combine_runs(runs)
    entries = [{"directory": Path(str(run.out)).name, "values": values} for values, run in runs]
    store = DiskStore(output_directory)
    with store.acquire_lock(), TemporaryDirectory(dir=output_directory) as staging:
        write_csv(results.summary, Path(staging, "summary.csv"))
        write_figure(results, Path(staging), x)
        index_text = json.dumps({"runs": entries, "x_axis": x}, indent=2) + "\n"
        Path(staging, SWEEP_FILE).write_text(index_text, encoding="utf-8")
        # No study has this cell, so a later run in this directory archives these files.
        return publish_files(Path(staging), store, {"cells": ["sweep"]})


def _stack_tables(runs: Sequence[SweepRun], table_name: str) -> pd.DataFrame:
    """Concatenate a table of each run, preceded by the swept keys that are not yet columns."""
    tables = [getattr(run, table_name) for _, run in runs]
    new_columns = [key for key in runs[0][0] if key not in tables[0]]
    swept = pd.DataFrame([values for values, _ in runs])[new_columns]
    for key in new_columns:
        numbers = pd.to_numeric(swept[key], errors="coerce")
        if numbers.notna().all():
            swept[key] = numbers
    swept = swept.loc[swept.index.repeat([len(table) for table in tables])]
    return pd.concat([swept.reset_index(drop=True), pd.concat(tables, ignore_index=True)], axis=1)


def _combine_runs(runs: Sequence[SweepRun]) -> StudyResults:
    swept_keys, first = runs[0]
    summary = _stack_tables(runs, "summary")
    configs = [run.config for _, run in runs]
    scenario_keys = first.config.get("swept", ["scenario"] if "scenario" in summary else [])
    config = first.config | {
        "method": {name: spec for each in configs for name, spec in each["method"].items()},
        "self_calibrated": [name for each in configs for name in each.get("self_calibrated", ())],
        "swept": [*swept_keys, *scenario_keys],
        **{key: list(dict.fromkeys(summary[key])) for key in ("n", "c")},
    }
    failures = pd.concat([run.failures for _, run in runs])
    timing = _stack_tables(runs, "timing")
    return replace(first, config=config, summary=summary, timing=timing, failures=failures)
