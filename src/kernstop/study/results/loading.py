"""Loads a finished run or sweep from its output files, without its plug-ins or its store."""

import html
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from kernstop.study.errors import OutputError
from kernstop.study.results.csv_text import unescape_formula
from kernstop.study.results.study_results import StudyResults, read_results_csv
from kernstop.study.results.summary import NOMINAL_LEVELS, build_uniformity_table, count_rejections
from kernstop.study.results.sweep import SweepResults
from kernstop.study.results.sweep_migration import migrate_sweep
from kernstop.study.storage.outputs import REQUIRED_FILES, SWEEP_FILE, TABLE_NAMES, FileReference
from kernstop.study.storage.shard_record import SHARD_FILE

_CHUNK_ROWS = 200_000


def load(out: str | os.PathLike[str]) -> StudyResults | SweepResults:
    """Load the results that `kernstop run`, `run_study` or `StudyResults.write` saved.

    Parameters
    ----------
    out : str or path-like
        The output directory of a finished run or sweep, of this or any earlier release.

    Returns
    -------
    StudyResults or SweepResults
        The run's tables, config and provenance or, for the top directory of a sweep, its runs.

    Raises
    ------
    OutputError
        If a CSV file or config.yaml is missing, a file cannot be parsed, or `out` holds a shard.

    Examples
    --------
    >>> import tempfile
    >>> import kernstop
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = kernstop.run_study(method="es", n=30, c=0, replications=4, n_jobs=1, out=out)
    ...     kernstop.load(out).summary["replications"].tolist()
    [4]
    """
    directory = Path(out).expanduser()
    try:
        return _read_sweep(directory) or _read_run(directory)
    except (ValueError, LookupError, TypeError, yaml.YAMLError) as error:
        raise OutputError(f"cannot parse the run in {directory}: {error}") from error


def _list_missing_files(directory: Path) -> list[str]:
    return [name for name in REQUIRED_FILES if not (directory / name).is_file()]


def _read_sweep(directory: Path) -> SweepResults | None:
    """Return the sweep whose top directory is `directory`, or None if it is not one."""
    if (directory / SWEEP_FILE).is_file():
        index = json.loads((directory / SWEEP_FILE).read_bytes())
        values = {entry["directory"]: entry["values"] for entry in index["runs"]}
        runs = {name: _read_run(directory / name) for name in values}
        return SweepResults(runs, values, directory, index["x_axis"])
    if set(REQUIRED_FILES) - set(_list_missing_files(directory)) != {"summary.csv"}:
        return None
    paths = [path for path in directory.glob("*=*/") if not _list_missing_files(path)]
    return migrate_sweep(directory, {p.name: _read_run(p) for p in paths}) if paths else None


def _read_run(directory: Path) -> StudyResults:
    if (directory / SHARD_FILE).exists():
        raise OutputError(
            f"{directory} holds one shard, not a whole run; join the shards with `kernstop merge`"
        )
    missing = _list_missing_files(directory)
    if missing:
        raise OutputError(f"{directory} holds no finished run: it lacks {', '.join(missing)}")
    config = yaml.safe_load((directory / "config.yaml").read_text("utf-8"))
    null_counts = {name: np.zeros(len(NOMINAL_LEVELS), int) for name in config["method"]}
    with read_results_csv(directory / "replications.csv", chunksize=_CHUNK_ROWS) as chunks:
        for chunk in chunks:
            for name, pvalues in chunk[chunk["c"] == 0].groupby("method")["pvalue"]:
                null_counts[unescape_formula(name)] += count_rejections(pvalues.to_numpy())
    try:
        provenance = json.loads((directory / "provenance.json").read_bytes())
    except FileNotFoundError:
        provenance = _migrate_provenance(directory / "report.html")
    return StudyResults(
        config=config,
        command=provenance["command"],
        environment=provenance["environment"],
        uniformity=build_uniformity_table(null_counts),
        replications_csv=FileReference(directory / "replications.csv"),
        out=directory,
        **{name: read_results_csv(directory / f"{name}.csv") for name in TABLE_NAMES},
    )


def _migrate_provenance(report_path: Path) -> dict[str, Any]:
    """Extract provenance from report.html, the only file in which earlier releases stored it."""
    page = report_path.read_text("utf-8") if report_path.exists() else ""
    command = re.search(r"<pre>(.*?)</pre>", page, re.S)
    rows = re.findall(r"<th>(.*?)</th><td>(.*?)</td>", page.rpartition("<h2>")[2])
    return {
        "command": html.unescape(command[1]) if command else "(not recorded)",
        "environment": {html.unescape(name): html.unescape(value) for name, value in rows},
    }
