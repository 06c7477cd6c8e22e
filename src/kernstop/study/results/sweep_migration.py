"""Finds the runs of a sweep that an earlier release wrote, with no sweep.json."""

import re
import shlex
from pathlib import Path

import pandas as pd

from kernstop.study.results.csv_text import unescape_formula
from kernstop.study.results.study_results import StudyResults
from kernstop.study.results.sweep import SweepResults, match_value

# A run's directory is named after its overrides, as in `step_size=0.5,kernel.bandwidth=0.1`.
_NAME_PART = re.compile(r"(?:^|,)\+*([\w.]+)=(.*?)(?=,\+*[\w.]+=|$)")


def migrate_sweep(directory: Path, candidates: dict[str, StudyResults]) -> SweepResults:
    """Return the sweep of those `candidates` whose rows make up `directory`/summary.csv.

    `candidates` are by subdirectory name, and may include the runs of previous sweeps.
    """
    combined = _read_text_table(directory / "summary.csv")
    swept_values = {name: _parse_values(name, run.command) for name, run in candidates.items()}
    summaries = {name: _read_text_table(directory / name / "summary.csv") for name in candidates}
    # A previous sweep's run can repeat some rows, so try the most keys and the most rows first.
    ordered = sorted(candidates, key=lambda k: (-len(swept_values[k]), -len(summaries[k]), k))
    for keys in dict.fromkeys(tuple(swept_values[name]) for name in ordered):
        unused = [name for name in ordered if tuple(swept_values[name]) == keys]
        rows, runs = combined, {}
        while match := next(
            (k for k in unused if _starts_with_run(rows, summaries[k], swept_values[k])), None
        ):
            unused.remove(match)
            runs[match] = candidates[match]
            rows = rows.iloc[len(summaries[match]) :]
        if runs and rows.empty:
            return SweepResults(runs, {name: swept_values[name] for name in runs}, directory)
    raise ValueError("summary.csv has rows of a run that was removed or changed since")


def _read_text_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _parse_values(directory_name: str, command: str) -> dict[str, str]:
    """Return the swept values. The name has lost some characters, which `command` still has."""
    overrides = dict(word.lstrip("+").partition("=")[::2] for word in shlex.split(command))
    return {key: overrides.get(key, text) for key, text in _NAME_PART.findall(directory_name)}


def _starts_with_run(rows: pd.DataFrame, summary: pd.DataFrame, values: dict[str, str]) -> bool:
    """Return whether the first of `rows` are a run's `summary`, with its swept `values`."""
    rows = rows.head(len(summary))
    swept_columns = set(rows.loc[:, :"method"]) - set(summary)
    return (
        swept_columns == values.keys() - set(summary)
        and rows.reindex(columns=summary.columns).to_numpy().tolist() == summary.to_numpy().tolist()
        and all(match_value(values[k], unescape_formula(v)) for k in swept_columns for v in rows[k])
    )
