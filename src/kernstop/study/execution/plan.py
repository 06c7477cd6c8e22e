"""Validates a study and splits it into blocks with their cache keys."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from kernstop.study.config.component import Component, ComponentDigests
from kernstop.study.config.fingerprint import compute_digest, get_software_versions
from kernstop.study.config.import_path import extend_import_path
from kernstop.study.config.plugins import Sources, use_sources
from kernstop.study.config.settings import SETTINGS, Scenario, Study
from kernstop.study.errors import ConfigError, wrap_config_errors
from kernstop.study.execution.requirements import MethodProfile, check_scenario
from kernstop.study.storage.blocks import Block, CacheKeyFields, CommandFormatter, Plan
lazy from kernstop.report.mathematics import check_label

# Each is about 1 GB: the results of one block, and one pending flag for every test.
_MAX_TESTS_PER_BLOCK = 2 * 10**7
_MAX_TESTS = 10**9


def make_plan(
    study: Study, format_command: CommandFormatter, overridden_keys: Iterable[str] = ()
) -> Plan:
    """Return the plan of `study`, or raise ConfigError before any replication runs.

    Each of `overridden_keys` that configures the tests must reach at least one method.
    """
    scenarios = dict(study.iterate_scenarios())
    methods = {name: study.get_methods(name) for name in scenarios}
    _check_search_range(study)
    _check_figure_options(study)
    _check_memory(study, len(scenarios))

    # Components are unhashable and shared between scenarios, so they are indexed by id.
    components = {
        id(method): (f"method.{name}", method)
        for by_name in methods.values()
        for name, method in by_name.items()
    }
    for settings in scenarios.values():
        components |= {id(v): (key, v) for key, v in settings.items() if isinstance(v, Component)}
    sources_by_id: dict[int, Sources] = {}
    identities: dict[int, ComponentDigests] = {}
    with extend_import_path(study.config_dir):
        for key, component in components.values():
            with wrap_config_errors(key):
                sources_by_id[id(component)] = component.collect_sources()
        sources = {name: file for files in sources_by_id.values() for name, file in files.items()}
        with use_sources(sources):
            for key, component in components.values():
                defaults = {"step_size": study.step_size} if key.startswith("method.") else {}
                with wrap_config_errors(key):
                    component.build(**defaults)
                    identities[id(component)] = component.compute_digests(
                        sources_by_id[id(component)]
                    )
            profiles = {
                name: check_scenario(settings, methods[name], study.n, study.level)
                for name, settings in scenarios.items()
            }
            _check_overrides(study, overridden_keys, profiles)

    methods_without_null = _select_methods(profiles, lambda profile: not profile.knows_null)
    _warn_about_other_nulls(methods_without_null)

    blocks = []
    for scenario, settings in scenarios.items():
        data_fields = get_software_versions() | _digest_values(
            _select_settings(settings, "data"), identities
        )
        method_fields = {}
        for name, method in methods[scenario].items():
            used = profiles[scenario][name].key_settings
            inputs = {key: value for key, value in settings.items() if key in used}
            method_fields[name] = _digest_values({f"method {name}": method} | inputs, identities)
        blocks += [Block(scenario, settings, n, data_fields, method_fields) for n in study.n]
    return Plan(
        study,
        blocks,
        sources,
        format_command,
        plugin_names=[
            name
            for name in study.method
            if not all(by_name[name].is_builtin for by_name in profiles.values())
        ],
        methods_knowing_sigma=_select_methods(profiles, lambda profile: profile.knows_sigma),
        statistic_calibrations={
            scenario: {
                name: profile.statistic_calibration
                for name, profile in by_name.items()
                if profile.statistic_calibration
            }
            for scenario, by_name in profiles.items()
        },
        methods_without_null=methods_without_null,
    )


@contextmanager
def activate_plan(plan: Plan) -> Iterator[None]:
    """Make the plan's user modules importable, and limit BLAS to one thread as in a worker."""
    with extend_import_path(plan.study.config_dir), use_sources(plan.sources), threadpool_limits(1):
        yield


def _select_settings(settings: Scenario, role: str) -> Scenario:
    return {key: value for key, value in settings.items() if SETTINGS[key].role == role}


def _digest_values(values: Scenario, identities: dict[int, ComponentDigests]) -> CacheKeyFields:
    fields = {}
    for name, value in values.items():
        if isinstance(value, Component):
            code_name = f"the code or values of {name}" if value.pickled else f"the code of {name}"
            fields[name], fields[code_name] = identities[id(value)]
        else:
            fields[name] = compute_digest(value)
    return fields


def _check_overrides(
    study: Study, keys: Iterable[str], profiles: dict[str, dict[str, MethodProfile]]
) -> None:
    all_profiles = [profile for by_name in profiles.values() for profile in by_name.values()]
    keys = list(keys)
    # An experiment's own scenarios are exempt, so that any method can run on them.
    scenario_keys = [key for grid in study.scenarios for key in grid] if "scenarios" in keys else []
    for key in (*keys, *scenario_keys):
        name = key.lstrip("+").partition(".")[0]
        if name not in SETTINGS or SETTINGS[name].role != "test":
            continue
        if not any(name in profile.overridable_settings for profile in all_profiles):
            hint = "; a Statistic takes method.NAME.calibration" if name == "calibration" else ""
            raise ConfigError(
                f"{key} would have no effect: no method that runs ({', '.join(study.method)}) "
                f"uses the study's {name}{hint}"
            )


def _select_methods(
    profiles: dict[str, dict[str, MethodProfile]], predicate: Callable[[MethodProfile], bool]
) -> dict[str, list[str]]:
    """Return the names of the methods whose profile satisfies `predicate`, by scenario."""
    return {
        scenario: [name for name, profile in by_name.items() if predicate(profile)]
        for scenario, by_name in profiles.items()
    }


def _warn_about_other_nulls(methods_without_null: dict[str, list[str]]) -> None:
    for name in dict.fromkeys(name for names in methods_without_null.values() for name in names):
        logging.getLogger(__name__).warning(
            "Method %s may test another null than the study's: it fixes another null_model, or "
            "has no parameter for the data's covariates or offset.",
            name,
        )


def _check_search_range(study: Study) -> None:
    if study.solve == "n" and (len(study.n) < 2 or not any(study.c)):
        raise ConfigError(
            "solve=n requires a range of n and a nonzero c, as in 'n=[20,2000]' c=1; "
            f"got n={study.n} and c={study.c}"
        )
    if study.solve == "c" and (min(study.c) < 0 or not any(study.c)):
        raise ConfigError(f"solve=c requires a positive c and no negative c; got c={study.c}")
    if study.solve and study.target_power <= study.level:
        raise ConfigError(
            f"target_power must be above the level, {study.level:g}; got {study.target_power:g}"
        )


def _check_figure_options(study: Study) -> None:
    axes = ["n", "c", *next(iter(study.get_swept_values().values()), ())]
    if study.x_axis not in (None, *axes):
        raise ConfigError(f"x_axis must be one of {', '.join(axes)}; got {study.x_axis!r}")
    if study.math_labels:
        method_labels = [method.label for method in study.method.values()]
        for label in (*method_labels, *study.get_scenario_labels().values()):
            try:
                check_label(label)
            except ValueError as error:
                raise ConfigError(f"math_labels: cannot typeset {label}: {error}") from error


def _check_memory(study: Study, scenario_count: int) -> None:
    max_block_size = min(_MAX_TESTS_PER_BLOCK, _MAX_TESTS // (scenario_count * len(study.n)))
    max_replications = max_block_size // (len(study.method) * len(study.c))
    if study.replications > max_replications:
        raise ConfigError(
            f"replications must be at most {max_replications:,} for this study to fit in memory; "
            f"got {study.replications:,}. Run fewer methods, c or n at a time"
        )
