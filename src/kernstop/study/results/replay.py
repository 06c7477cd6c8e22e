"""Regenerates the data of one replication of a finished study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kernstop.inference.arrays import Array
from kernstop.study.config.component import Component
from kernstop.study.config.import_path import extend_import_path
from kernstop.study.config.plugins import Sources, use_sources
from kernstop.study.config.settings import SETTINGS, Scenario, Study
from kernstop.study.errors import ConfigError, format_exception
from kernstop.study.sampling import GENERATOR_KEYS, Sampler, stack_covariates

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

_CSV_TOLERANCE = 1e-9  # relative; the CSV files store c with ten significant digits


class StudySnapshot(NamedTuple):
    """A study that ran in this process, with its Python objects and its modules' source."""

    study: Study
    sources: Sources


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplicationData:
    """One replication's data, as a plug-in method receives it.

    Attributes
    ----------
    x, y : ndarray
        The predictor, of shape (n,) or (n, d), and the response, of shape (n,).
    rng : numpy.random.Generator
        The method's generator, in its initial state. A method that draws from it advances it.
    covariates : ndarray
        Of shape (n, k), where k is 0 if the study has no covariates.
    groups, time, weights, offset : ndarray or None
        Of shape (n,), or None if the study has none.
    f : ndarray or None
        The true mean of y, or None if the study's `response` is not built in.
    """

    x: Array
    y: Array
    rng: np.random.Generator
    covariates: Array
    groups: Array | None
    time: Array | None
    weights: Array | None
    offset: Array | None
    f: Array | None


def generate_data(
    results: StudyResults,
    n: int,
    c: float,
    replication: int,
    scenario: str | int | None = None,
    *,
    config_dir: str | os.PathLike[str] | None = None,
    snapshot: StudySnapshot | None = None,
) -> ReplicationData:
    """Return one replication's data, from `snapshot` or else from `results.config`."""
    study = snapshot.study if snapshot else _restore_study(results.config)
    scenarios = dict(study.iterate_scenarios())
    name = _select_scenario(list(scenarios), scenario)
    cells = results.summary
    if name:
        cells = cells[cells["scenario"] == name]
    n = _select_value("n", n, sorted(set(cells["n"].tolist())))
    c = _select_value("c", c, sorted(set(cells.loc[cells["n"] == n, "c"].tolist())))
    c = next((exact for exact in study.c if _is_close(exact, c)), c)
    if not _is_index(replication, study.replications):
        raise ConfigError(
            f"replication must be a whole number from 0 to {study.replications - 1}; "
            f"got {replication!r}"
        )
    if config_dir is not None and not Path(config_dir).expanduser().is_dir():
        raise ConfigError(f"config_dir must be a directory; got {config_dir!r}")

    settings = scenarios[name]
    with extend_import_path(Path(config_dir).expanduser() if config_dir else study.config_dir):
        _reject_lost_objects(settings)
        sources = snapshot.sources if snapshot else _collect_generator_sources(settings)
        # BLAS rounds differently with more threads than the one that a worker uses.
        with use_sources(sources), threadpool_limits(1):
            return _draw_data(_build_sampler(settings), n, c, int(replication))


def _draw_data(sampler: Sampler, n: int, c: float, replication: int) -> ReplicationData:
    sample = sampler.draw_sample(n, replication)
    design, data, signal = sample.design, sample.data, c * sample.signal
    y = sampler.compute_response(design, signal, sample.noise) if c else sample.null_response
    return ReplicationData(
        x=sample.x.copy(),
        y=y.copy(),
        rng=sample.streams("method"),
        covariates=stack_covariates(data),
        groups=data.groups,
        time=data.time,
        weights=data.weights,
        offset=data.offset,
        f=sampler.mean_function(signal + design.null_predictor) if sampler.mean_function else None,
    )


def _restore_study(config: dict[str, Any]) -> Study:
    """Return the study of a stored `config`, without importing or building any component."""
    return Study(**{key: _restore_placeholders(config[key]) for key in SETTINGS if key in config})


def _restore_placeholders(value: Any) -> Any:
    """Replace each record of a Python object by a component that has only its name."""
    if isinstance(value, list):
        return [_restore_placeholders(item) for item in value]
    if not isinstance(value, dict) or "_target_" in value:
        return value
    if isinstance(value.get("object"), str):
        return Component(str(value.get("_name_", value["object"])), value)
    return {key: _restore_placeholders(item) for key, item in value.items()}


def _reject_lost_objects(settings: Scenario) -> None:
    for key in GENERATOR_KEYS:
        component = settings[key]
        if not component.pickled and "_target_" not in component.spec:
            raise ConfigError(
                f"{key} cannot be rebuilt: it was the Python object {component.spec['object']}, "
                "which config.yaml does not store. Call generate_data on the results that "
                "run_study returns, or name the generator by a `_target_: module.function`"
            )


def _collect_generator_sources(settings: Scenario) -> Sources:
    sources: Sources = {}
    for key in GENERATOR_KEYS:
        sources |= settings[key].collect_sources()
    return sources


def _build_sampler(settings: Scenario) -> Sampler:
    for key in GENERATOR_KEYS:
        try:
            settings[key].build()
        except Exception as error:
            raise ConfigError(
                f"{key} cannot be rebuilt from {settings[key].target_name}: "
                f"{format_exception(error)}. Its module must be installed, in the working "
                "directory or in config_dir"
            ) from error
    return Sampler(settings)


def _select_scenario(names: list[str], selector: Any) -> str:
    """Return the name of the scenario whose name or index is `selector`."""
    if selector is None and len(names) == 1:
        return names[0]
    if names == [""]:
        raise ConfigError(f"scenario must be None, as the study has no scenarios; got {selector!r}")
    if _is_index(selector, len(names)):
        return names[selector]
    if isinstance(selector, str) and selector in names:
        return selector
    options = "; ".join(f"{index} or {name!r}" for index, name in enumerate(names))
    raise ConfigError(f"scenario must be one of {options}; got {selector!r}")


def _select_value[T: float](key: str, value: Any, allowed: Sequence[T]) -> T:
    if isinstance(value, Real) and not isinstance(value, bool):
        nearest = min(allowed, key=lambda option: abs(option - float(value)))
        if _is_close(nearest, float(value)):
            return nearest
    options = ", ".join(f"{option:.10g}" for option in allowed)
    raise ConfigError(f"{key} must be one of {options}; got {value!r}")


def _is_close(expected: float, value: float) -> bool:
    return abs(expected - value) <= _CSV_TOLERANCE * abs(expected)


def _is_index(value: Any, count: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < count
