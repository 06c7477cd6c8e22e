"""`kernstop run`, on Hydra's compose API because `@hydra.main` crashes from Python 3.14."""

import argparse
import itertools
import os
import re
import shlex
import signal
import sys
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from omegaconf import OmegaConf

from kernstop.cli.errors import report_error
from kernstop.study.config.catalogue import GROUPS
from kernstop.study.config.compose import Composer
from kernstop.study.config.fingerprint import compute_digest
from kernstop.study.config.grammar import expand_sweeps
from kernstop.study.config.settings import SETTINGS
from kernstop.study.errors import BackendError, ConfigError, DataError, OutputError
from kernstop.study.execution.failures import replay_test
from kernstop.study.execution.plan import make_plan
from kernstop.study.execution.runner import run_plan
from kernstop.study.execution.shards import ShardResult, record_sharded_sweep
from kernstop.study.results.size_check import check_size, validate_size_check
from kernstop.study.storage.blocks import Plan
lazy from kernstop.report.planning_tables import format_headline
lazy from kernstop.study.results.study_results import StudyResults
lazy from kernstop.study.results.sweep import write_sweep

_RESUME_HINT = "Finished work is stored, and the same command continues."
_EXIT_INTERRUPTED = 130  # 128 + SIGINT
_EXIT_BROKEN_PIPE = 141  # 128 + SIGPIPE


class _Sweep(NamedTuple):
    """The runs of one command. Without --multirun there is one, with no swept values."""

    runs: list[tuple[dict[str, str], Plan]]  # each run's swept values and plan
    output_directory: Path
    x_axis: str | None


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernstop run",
        description="Simulate size and power. With no arguments, the study of the paper's A.8.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="such as kernel=gaussian 'n=[100,200]'")
    add("-h", "--help", action="store_true", help="show this, the groups and the keys")
    add(
        "-m", "--multirun", action="store_true", help="sweep key=a,b, into a directory for each run"
    )
    add("-c", "--cfg", choices=["job"], help="print the resolved config instead of running")
    add("--resolve", action="store_true", help="accepted with --cfg, which always resolves")
    add("--from", dest="recorded", type=Path, metavar="CONFIG", help="rerun a run's config.yaml")
    add("-cn", "--config-name", help="an experiment; the same as experiment=NAME")
    add(
        "-cd",
        "--config-dir",
        "-cp",
        "--config-path",
        type=Path,
        action="append",
        default=[],
        help="a directory with your configs and Python files",
    )
    return parser


def main(arguments: list[str]) -> int:
    """Run the command with these `arguments`, and return its exit status."""
    parser = _build_parser()
    options = parser.parse_intermixed_args(arguments)
    try:
        if len(set(options.config_dir)) > 1:
            raise ConfigError("--config-dir and --config-path are one option; give one directory")
        composer = Composer(next(iter(options.config_dir), None), options.recorded)
        overrides = options.overrides
        if options.config_name:
            overrides = _apply_config_name(options.config_name, composer.config_dir, overrides)
        if options.help:
            print(parser.format_help(), _format_key_reference(composer), sep="\n", flush=True)
            return 0
        runs = expand_sweeps(overrides, composer.catalogue, options.multirun)
        if options.cfg:
            for run in runs:
                print(OmegaConf.to_yaml(composer.compose(run).to_config()), flush=True)
            return 0
        status = _run_sweep(_plan_sweep(composer, runs))
        sys.stdout.flush()
        return status
    except BackendError as error:
        return report_error(f"{error}. {_RESUME_HINT}")
    except (ConfigError, DataError, OutputError) as error:
        return report_error(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return _EXIT_BROKEN_PIPE


def _apply_config_name(name: str, config_dir: Path | None, overrides: list[str]) -> list[str]:
    """Return `overrides` preceded by the `experiment=` that `--config-name name` stands for."""
    name = name.removesuffix(".yaml").removeprefix("experiment/")
    if config_dir:
        file = config_dir / f"{name}.yaml"
        if file.is_file() and not (config_dir / "experiment" / file.name).is_file():
            raise ConfigError(
                f"--config-name reads experiments: move {file} into {config_dir / 'experiment'} "
                "and start it with `# @package _global_`, or use --from if it is a run's config"
            )
    if name == "config":  # Hydra's primary config, which is always read
        return overrides
    if any(override.startswith("experiment=") for override in overrides):
        raise ConfigError("give --config-name or experiment=, not both")
    return [f"experiment={name}", *overrides]


def _make_directory_names(swept_overrides: list[list[str]]) -> list[str]:
    """Return a name for each run that is unique even on a case-insensitive file system."""
    names = [re.sub(r"[^\w=.,+-]", "", ",".join(swept)) for swept in swept_overrides]
    counts = Counter(name.casefold() for name in names)
    return [
        name if counts[name.casefold()] == 1 else f"{name}-{compute_digest(swept)[:6]}"
        for name, swept in zip(names, swept_overrides, strict=True)
    ]


def _plan_sweep(composer: Composer, runs: list[list[str]]) -> _Sweep:
    """Validate and plan all `runs`, each a list of overrides, before any of them starts."""
    flags = ["--config-dir", str(composer.config_dir)] if composer.config_dir else []
    if composer.recorded_config:
        flags += ["--from", str(composer.recorded_config)]
    is_swept = [len(set(column)) > 1 for column in zip(*runs, strict=True)]
    swept_overrides = [list(itertools.compress(run, is_swept)) for run in runs]
    names = _make_directory_names(swept_overrides)
    studies = [composer.compose(run) for run in runs]
    planned_runs = []
    for run, study, swept, name in zip(runs, studies, swept_overrides, names, strict=True):
        values = {key.lstrip("+"): text for key, _, text in (item.partition("=") for item in swept)}
        if swept:
            study = replace(study, out=f"{study.out}/{name}")
            run = [*(item for item in run if not item.startswith("out=")), f"out={study.out}"]
        if study.x_axis in values:  # Only the sweep's figure has that axis.
            study = replace(study, x_axis=None)
            run = [*run, "x_axis=null"]
        keys = [item.partition("=")[0] for item in run]
        validate_size_check(study, keys)
        plan = make_plan(study, partial(_format_command, [*flags, *run]), keys)
        # A plug-in could exit this process, even with status 0.
        planned_runs.append(
            (values, replace(plan, isolated=bool(plan.plugin_names or plan.sources)))
        )
    return _Sweep(planned_runs, Path(str(studies[0].out)).expanduser(), studies[0].x_axis)


def _run_sweep(sweep: _Sweep) -> int:
    """Execute each run, write the sweep's summary, and return the highest exit status."""
    is_sweep = any(values for values, _ in sweep.runs)
    if is_sweep and any(plan.study.shard and not plan.study.replay for _, plan in sweep.runs):
        record_sharded_sweep(sweep.runs, sweep.output_directory, sweep.x_axis)
    finished = []
    status = 0
    for values, plan in sweep.runs:
        run_status, results = _execute_plan(plan)
        if run_status == _EXIT_INTERRUPTED:
            return run_status
        status = max(status, run_status)
        if results and values:
            finished.append((values, results))
    if len(finished) == len(sweep.runs):
        directory = sweep.output_directory
        backup_directory = write_sweep(finished, directory, sweep.x_axis)
        if backup_directory:
            print(f"\n{directory} held other tables, which are now in {backup_directory}")
        print(f"\nAll runs: {directory / 'summary.csv'} and {directory / 'figure.png'}")
    return status


def _format_command(arguments: list[str], replay: str | None) -> str:
    if replay:
        arguments = [*arguments, f"replay={replay}"]
    return shlex.join(["kernstop", "run", *arguments])


def _format_key_reference(composer: Composer) -> str:
    groups = [f"  {group}: {', '.join(composer.catalogue.list_options(group))}" for group in GROUPS]
    keys = [f"  {key}: {setting.help}" for key, setting in SETTINGS.items() if key not in GROUPS]
    return "\n".join(["groups (group=option):", *groups, "", "keys (key=value):", *keys])


def _execute_plan(plan: Plan) -> tuple[int, StudyResults | None]:
    """Run and print one `plan`. Return the exit status, and the results if it finished."""
    if plan.study.replay:
        print(", ".join(f"{name} = {value:.10g}" for name, value in replay_test(plan).items()))
        return 0, None
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="joblib", message=".*tasks.*(cancelled|not used)")
    try:
        results = run_plan(plan)
    except KeyboardInterrupt:
        return report_error(f"interrupted. {_RESUME_HINT}", _EXIT_INTERRUPTED), None
    except OSError as error:
        return report_error(f"cannot use out={plan.study.out}: {error}. {_RESUME_HINT}"), None
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    if isinstance(results, ShardResult):
        print(results)
        return (1 if results.failure_count else 0), None
    return report_results(results), results


def report_results(results: StudyResults) -> int:
    """Print a finished run's headline, size check and failures, and return its exit status."""
    _print_results(results)
    if results.config.get("check_size"):
        size_check = check_size(results)
        if size_check.violations:  # These include the failed replications.
            sys.stdout.flush()
            return report_error(size_check, 1)
        print(f"\n{size_check}")
    for failure in results.failures.itertuples():
        report_error(
            f"{failure.method} failed on {failure.failures:,} tests with {failure.message}\n"
            f"  replay one with: {failure.replay}"
        )
    return 1 if len(results.failures) else 0


def _print_results(results: StudyResults) -> None:
    output_directory = Path(str(results.out))
    print(format_headline(results))
    stored_count = (
        results.summary[["replications", "failures"]].to_numpy().sum() - results.simulated
    )
    # With `solve`, the tables omit some simulated tests, so the difference is not a count.
    suffix = "" if results.config["solve"] else f" and found {stored_count:,} in the store"
    print(f"\nSimulated {results.simulated:,} tests{suffix}.")
    if results.earlier:
        print(f"The folder held other tables, which are now in {results.earlier}")
    print(f"Figure: {output_directory / 'figure.png'}\nReport: {output_directory / 'report.html'}")
