"""`run_study`: the studies of `kernstop run`, from Python."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

from kernstop.study.config.catalogue import DEFAULT_OPTIONS
from kernstop.study.config.component import get_object_name
from kernstop.study.config.compose import Composer
from kernstop.study.config.overrides import apply_overrides
from kernstop.study.config.settings import Study
from kernstop.study.errors import ConfigError
from kernstop.study.execution.failures import replay_test
from kernstop.study.execution.plan import make_plan
from kernstop.study.execution.runner import run_plan
from kernstop.study.execution.shards import ShardResult
from kernstop.study.results.size_check import SizeCheckError, check_size, validate_size_check
lazy from kernstop.study.results.study_results import StudyResults


@overload
def run_study(study: Study | None = None, /, *, replay: str, **keys: Any) -> dict[str, float]: ...
@overload
def run_study(
    study: Study | None = None, /, *, shard: str, replay: None = None, **keys: Any
) -> ShardResult: ...
@overload
def run_study(
    study: Study | None = None, /, *, shard: None = None, replay: None = None, **keys: Any
) -> StudyResults: ...
def run_study(study: Study | None = None, /, **keys: Any) -> Any:
    """Simulate the size and power of some methods.

    Parameters
    ----------
    study : Study, optional
        The settings to start from, instead of an `experiment`.
    **keys
        `experiment`, or any parameter of `Study`. `n`, `c` and `method` take one value or
        several, and `method` also takes a dict by name. A method, kernel, signal, noise, x or
        covariates is a name, a dict with a `_target_`, or a Python object. Set a component's
        parameter with `**{"kernel.bandwidth": 0.05}`. Nothing is written unless `out` is given.

    Returns
    -------
    StudyResults, dict or ShardResult
        The rejection rates and p-values. With `replay`, the fields of that one test. With
        `shard`, the location and counts of its replications, for `kernstop merge`.

    Raises
    ------
    ValueError
        If a setting is invalid or would have no effect. This is raised before any simulation.
    kernstop.testing.SizeCheckError
        With `check_size`, if a size is wrong or a replication fails. It is an `AssertionError`,
        and its `check.results` are the results.
    kernstop.study.errors.DataError
        If a data generator fails. A method that fails is counted in `failures` instead.
    kernstop.study.errors.OutputError
        If `out` is locked by another run, or holds tables that no run wrote.
    kernstop.study.errors.BackendError
        If the workers are unreachable, exit, or exceed `time_limit`.

    Warns
    -----
    UserWarning
        If a method fails on any replication, which its rates then leave out.

    Examples
    --------
    >>> from kernstop import run_study
    >>> results = run_study(method="theory_es", n=50, c=[0, 10], replications=20, n_jobs=1)
    >>> results.summary.query("c == 10")["rate"].item() > 0.8
    True
    """
    command = partial(_format_call, study is not None, keys)
    if study is not None and not isinstance(study, Study):
        raise ConfigError(f"study must be a Study, with settings passed by keyword; got {study!r}")
    study = make_study(study, **keys)
    validate_size_check(study, keys)
    plan = make_plan(study, command, keys)
    if plan.study.replay:
        return replay_test(plan)
    results = run_plan(plan)
    if isinstance(results, ShardResult):
        if results.failure_count:
            warnings.warn(repr(results), stacklevel=2)
        return results
    if study.check_size:
        size_check = check_size(results)
        if size_check.violations:
            raise SizeCheckError(size_check)
    if len(results.failures):
        warnings.warn(_format_failures(results), stacklevel=2)
    return results


def make_study(base: Study | None = None, /, **keys: Any) -> Study:
    """Return `base`, or else the study of `keys["experiment"]`, with `keys` as overrides."""
    if base is None:
        experiment = keys.pop("experiment", DEFAULT_OPTIONS["experiment"])
        config_dir = keys.get("config_dir")
        composer = Composer(None if config_dir is None else Path(config_dir))
        composer.catalogue.find_option("experiment", experiment)
        base = replace(composer.compose([f"experiment={experiment}"]), out=None)
    elif "experiment" in keys:
        raise ConfigError("pass a Study or an experiment, not both")
    return apply_overrides(base, keys)


def _format_failures(results: StudyResults) -> str:
    """Return the text of the warning about failed replications."""
    failures = "; ".join(
        f"{row.method} failed on {row.failures:,} tests with {row.message}"
        for row in results.failures.itertuples()
    )
    return f"{failures}. The rates leave out these tests; `failures` has calls that replay them"


def _format_call(has_study: bool, keys: dict[str, Any], replay: str | None) -> str:
    """Return source code that repeats the study or, with `replay`, one of its tests."""
    if replay:
        keys = keys | {"replay": replay}
    arguments = ["study"] if has_study else []
    arguments += [
        f"{key}={_format_value(value)}"
        if key.isidentifier()
        else f"**{_format_value({key: value})}"
        for key, value in keys.items()
    ]
    return f"kernstop.run_study({', '.join(arguments)})"


def _format_value(value: Any) -> str:
    """Return `value` as source code, with functions and objects given by name."""
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{key!r}: {_format_value(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if hasattr(value, "tolist"):
        return repr(value.tolist())
    if isinstance(value, str | os.PathLike):
        return repr(os.fspath(value))
    return get_object_name(value) if "<" in repr(value) else repr(value)
