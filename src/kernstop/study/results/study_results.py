"""`StudyResults`: the tables of a study that has just run or was loaded from disk."""

import io
import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from kernstop.report.latex_table import format_method_latex
from kernstop.report.method_table import build_method_table, format_method_markdown
from kernstop.report.planning_tables import format_headline
from kernstop.report.text_table import make_printable
from kernstop.study.results.csv_text import unescape_formula
from kernstop.study.results.differences import compute_paired_differences
from kernstop.study.results.planning import compute_adjusted_power, invert_power_curves
from kernstop.study.storage.outputs import (
    REQUIRED_FILES,
    FileReference,
    publish_files,
    reject_foreign_files,
)
from kernstop.study.storage.store import DiskStore
lazy from kernstop.report.study_plots import plot_study
lazy from kernstop.report.style import use_caller_style
lazy from kernstop.study.results.files import write_files
lazy from kernstop.study.results.replay import ReplicationData, StudySnapshot, generate_data

_TEXT_COLUMNS = ("scenario", "method", "versus", "message", "replay")
_INTEGER_COLUMNS = ("n", "replication", "replications", "pairs", "failures")


def read_results_csv(file: Path | io.StringIO, **options: Any) -> Any:
    """Read a run's CSV file with dtypes set by column name: a method may be named NA or 1."""
    columns = pd.read_csv(file, nrows=0).columns
    if isinstance(file, io.StringIO):
        file.seek(0)
    dtypes: dict[str, type] = dict.fromkeys(_TEXT_COLUMNS, str) | dict.fromkeys(
        _INTEGER_COLUMNS, int
    )
    dtypes["oversized"] = bool
    # The columns between scenario and method are swept keys, which may hold text such as "auto".
    swept_columns = columns[1 : columns.get_loc("method")] if "method" in columns else []
    table = pd.read_csv(
        file,
        dtype={name: dtypes.get(name, float) for name in columns if name not in swept_columns},
        keep_default_na=False,
        na_values={name: ["", "nan"] for name in columns if name not in _TEXT_COLUMNS},
        **options,
    )
    if isinstance(table, pd.DataFrame):  # The caller unescapes chunks.
        for name in table.columns.intersection(_TEXT_COLUMNS):
            escaped = [cell for cell in table[name].unique() if cell.startswith("'")]
            table[name] = table[name].replace({cell: unescape_formula(cell) for cell in escaped})
    return table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResults:
    """The results of a simulation study, as returned by `run_study` and `load`.

    Attributes
    ----------
    summary, differences, timing, failures : DataFrame
        The tables, with the columns of the CSV files of the same names.
    uniformity : DataFrame
        The empirical distribution function of each method's null p-values.
    config : dict
        The resolved settings.
    command : str
        The command or call that reproduces the run.
    environment : dict of str
        The package versions and the machine.
    out : Path or None
        The output directory.
    simulated : int
        The number of tests that this call computed instead of reading them from the store.
    not_reused : list of str
        The reasons why stored results were recomputed.
    earlier : Path or None
        The directory to which the run moved the files of a previous study.
    snapshot : StudySnapshot or None
        The study and its source files, for `generate_data`. It is None for a loaded run.

    Examples
    --------
    >>> import kernstop
    >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
    >>> results.summary.query("c == 20")["rate"].item()
    1.0
    """

    config: dict[str, Any]
    command: str
    environment: dict[str, str]
    summary: pd.DataFrame
    differences: pd.DataFrame
    timing: pd.DataFrame
    failures: pd.DataFrame
    uniformity: pd.DataFrame
    replications_csv: FileReference | str = ""  # the file, or its text if `out` is None
    out: Path | None = None
    simulated: int = 0
    not_reused: list[str] = field(default_factory=list)
    earlier: Path | None = None
    snapshot: StudySnapshot | None = None

    @cached_property
    def replications(self) -> pd.DataFrame:
        """One row per test, read from `replications_csv` on first access."""
        source = self.replications_csv
        file = io.StringIO(source) if isinstance(source, str) else source.resolve_path()
        return read_results_csv(file)

    @property
    def labels(self) -> dict[str, str]:
        """Each method's unique display label, by method name."""
        methods = self.config["method"]
        labels = {name: str(spec.get("label") or name) for name, spec in methods.items()}
        label_counts = Counter(labels.values())
        for name, label in labels.items():
            if label_counts[label] > 1:
                labels[name] += f" ({name})"
            if name in self.config.get("self_calibrated", ()):
                labels[name] += ", self-calibrated"
        return labels

    @property
    def scenario_labels(self) -> dict[str, str]:
        """Each scenario's display label, or its name if the run recorded no label."""
        labels = self.config.get("scenario_labels", {})
        return {name: labels.get(name, name) for name in self.summary.get("scenario", ())}

    @property
    def target_power(self) -> float:
        """The default `power` of `reaching`."""
        return float(self.config.get("target_power", 0.8))

    def adjusted_power(self) -> pd.DataFrame:
        """Compute size-adjusted power, with critical values from each method's null p-values.

        Returns
        -------
        DataFrame
            The `rate` and its bootstrap `se` for each scenario, method, n and nonzero c.

        Raises
        ------
        ValueError
            If the study did not run c = 0.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> results.adjusted_power()["rate"].tolist()
        [1.0]
        """
        return compute_adjusted_power(self.replications, self.config["level"])

    def compute_differences(self, reference: str | None = None) -> pd.DataFrame:
        """Compute paired differences in rejection rate, whatever `reference` the study had.

        Parameters
        ----------
        reference : str, optional
            The name of the method to subtract from each other method. The default is all pairs.

        Returns
        -------
        DataFrame
            The columns of `differences`. Each `difference` is `method` minus `versus`.

        Raises
        ------
        ValueError
            If `reference` is not one of the study's methods.

        Examples
        --------
        >>> import kernstop
        >>> methods = ["es", "theory_es"]
        >>> results = kernstop.run_study(method=methods, n=30, c=20, replications=10, n_jobs=1)
        >>> results.compute_differences("es")[["method", "versus"]].to_numpy().tolist()
        [['theory_es', 'es']]
        """
        return compute_paired_differences(self.summary, self.replications, self.config, reference)

    def reaching(self, key: str | None = None, power: float | None = None) -> pd.DataFrame:
        """Interpolate the sample size or signal strength at which the rate reaches `power`.

        Parameters
        ----------
        key : {"n", "c"}, optional
            The quantity to solve for. The default is the study's `solve`, or else "n".
        power : float, optional
            The target, in (0, 1). The default is `target_power`.

        Returns
        -------
        DataFrame
            One row per power curve. `low` and `high` are the values at which the 95% Wilson
            limits reach `power`. Values beyond the simulated grid are infinite.

        Raises
        ------
        ValueError
            If `key` or `power` is out of range.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> results.reaching("c", power=0.5).columns.tolist()
        ['method', 'n', 'c', 'low', 'high']
        """
        key = key or self.config.get("solve") or "n"
        return invert_power_curves(self.summary, key, self.target_power if power is None else power)

    def plot(
        self,
        x: str | None = None,
        *,
        methods: str | Sequence[str] | None = None,
        bands: bool = True,
        caption: bool = True,
    ) -> Figure:
        """Plot the rejection rates, in the style of the current rcParams.

        Parameters
        ----------
        x : str, optional
            The horizontal axis: "n", "c" or a swept key. By default it follows the study's grid.
        methods : str or sequence of str, optional
            The names of the methods, in legend order. The default is all of them.
        bands : bool
            Whether to draw the 95% Wilson intervals.
        caption : bool
            Whether to print the note under the panels.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        ValueError
            If `x` is not one of those keys, or a method is unknown.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> results.plot(x="c").axes[0].get_xlabel()
        'signal strength c'
        """
        with use_caller_style():
            return plot_study(self, x, methods=methods, bands=bands, caption=caption)

    def generate_data(
        self,
        n: int,
        c: float,
        replication: int,
        scenario: str | int | None = None,
        *,
        config_dir: str | os.PathLike[str] | None = None,
    ) -> ReplicationData:
        """Regenerate one replication's data, so that a method can be rerun under a debugger.

        Parameters
        ----------
        n : int
            One of the study's sample sizes.
        c : float
            One of the study's signal strengths.
        replication : int
            The index of the replication, from 0.
        scenario : str or int, optional
            The scenario's name or index. It is required if the study has several.
        config_dir : str or path-like, optional
            The directory with the modules of a loaded run's generators.

        Returns
        -------
        ReplicationData
            The `x`, `y` and `rng` that a plug-in method received, the true mean `f`, and the
            `covariates`, `groups`, `time`, `weights` and `offset`.

        Raises
        ------
        ValueError
            If a value is not part of the study, or a loaded run's generator cannot be rebuilt.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> results.generate_data(30, 20, 3).y.shape
        (30,)
        """
        return generate_data(
            self, n, c, replication, scenario, config_dir=config_dir, snapshot=self.snapshot
        )

    def to_latex(
        self,
        *,
        methods: str | Sequence[str] | None = None,
        label: str | None = None,
        caption: str | None = None,
        adjusted: bool = False,
        standard_errors: bool = True,
    ) -> str:
        r"""Format the rejection rates as a LaTeX table with one column per method.

        The defaults give table.tex, which needs only the package booktabs. Methods that exceed
        the text width continue in a second panel, and rows that exceed the page in a second float.

        Parameters
        ----------
        methods : str or sequence of str, optional
            The names of the methods, in column order. The default is all of them.
        label : str, optional
            The argument of `\label`. The default is "tab:" and the experiment's name, followed
            by "-adjusted" if `adjusted`.
        caption : str, optional
            The caption's opening, as text in which `$…$` is mathematics. The level, the number
            of replications and the Monte Carlo error follow it.
        adjusted : bool
            Whether the rows with c ≠ 0 hold size-adjusted power.
        standard_errors : bool
            Whether each cell has its standard error. If not, the caption gives the largest.

        Returns
        -------
        str

        Raises
        ------
        ValueError
            If a method is unknown, `label` is invalid, or `adjusted` is set without c = 0.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> r"\label{tab:power}" in results.to_latex(label="tab:power", adjusted=True)
        True
        """
        if label is None:
            name = re.sub(r"[^A-Za-z0-9_]+", "-", str(self.config["experiment"]))
            label = f"tab:{name}-adjusted" if adjusted else f"tab:{name}"
        table = build_method_table(self, methods, caption, adjusted, standard_errors)
        return format_method_latex(table, label)

    def to_markdown(
        self,
        *,
        methods: str | Sequence[str] | None = None,
        caption: str | None = None,
        adjusted: bool = False,
        standard_errors: bool = True,
    ) -> str:
        """Format the rejection rates as a Markdown table. The defaults give table.md.

        Parameters
        ----------
        methods, caption, adjusted, standard_errors
            As in `to_latex`.

        Returns
        -------
        str

        Raises
        ------
        ValueError
            If a method is unknown, or `adjusted` is set without c = 0.

        Examples
        --------
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=[0, 20], replications=10, n_jobs=1)
        >>> "1.000 (0.000)" in results.to_markdown()
        True
        """
        table = build_method_table(self, methods, caption, adjusted, standard_errors)
        return format_method_markdown(table)

    def write(self, folder: str | os.PathLike[str]) -> Path | None:
        """Write the tables, figures and report, without simulating.

        Parameters
        ----------
        folder : str or path-like
            The output directory, which is created if necessary.

        Returns
        -------
        Path or None
            The directory under `folder`/earlier to which a different run's files were moved.

        Raises
        ------
        OutputError
            If a file that no run wrote would be replaced, or a run is using `folder`.

        Examples
        --------
        >>> import tempfile
        >>> import kernstop
        >>> results = kernstop.run_study(method="es", n=30, c=0, replications=4, n_jobs=1)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     results.write(directory)
        """
        directory = Path(folder).expanduser()
        reject_foreign_files(directory, [directory / name for name in REQUIRED_FILES])
        directory.mkdir(parents=True, exist_ok=True)
        store = DiskStore(directory)
        lock = store.acquire_lock() if store.root.exists() else nullcontext()
        with lock, TemporaryDirectory(dir=directory) as staging:
            csv_path = Path(staging, "replications.csv")
            if isinstance(self.replications_csv, str):
                csv_path.write_bytes(self.replications_csv.encode())
            else:
                shutil.copy2(self.replications_csv.resolve_path(), csv_path)
            write_files(self, Path(staging))
            return publish_files(Path(staging), store)

    def __repr__(self) -> str:
        lines = [f"Study: {self.config['experiment']}", format_headline(self)]
        for row in self.failures.itertuples():
            lines.append(f"{row.method} failed on {row.failures:,} tests with {row.message}")
        if self.out:
            lines.append(f"Files: {self.out}")
        return make_printable("\n".join(lines))
