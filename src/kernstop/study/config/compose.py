"""Composes a `Study` from YAML files and command-line arguments.

Hydra selects and merges the files. Values are set by `apply_overrides`, as they are from Python.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from kernstop.study.config.catalogue import GROUPS, Catalogue
from kernstop.study.config.grammar import parse_values, split_option_names
from kernstop.study.config.overrides import apply_overrides
from kernstop.study.config.recorded import read_study
from kernstop.study.config.resolve import validate_spec
from kernstop.study.config.settings import COMPONENT_GROUPS, SETTINGS, Study, validate_keys
from kernstop.study.errors import ConfigError

_DEFAULTS = {key: setting.default for key, setting in SETTINGS.items() if key not in GROUPS}
# An argument that sets a value, as opposed to selecting, defining or deleting a node of the config.
_VALUE_ARGUMENT = re.compile(
    rf"\+*(({'|'.join(_DEFAULTS)})="
    rf"|({'|'.join(COMPONENT_GROUPS)}|backend)\."
    r"|method\.[^.=]+\.(?!_target_=))"
)
_ABSENT = sentinel("_ABSENT")

ConfigStore.instance().store(name="schema", node=_DEFAULTS | {"method": {}})


class Composer:
    """Composes studies from the built-in options and those in `config_dir`.

    If `recorded_config`, a run's config.yaml, is given, it takes the place of an experiment.
    """

    def __init__(self, config_dir: Path | None = None, recorded_config: Path | None = None) -> None:
        self.config_dir = config_dir
        self.recorded_config = recorded_config
        self.catalogue = Catalogue(config_dir)

    def compose(self, arguments: Sequence[str]) -> Study:
        """Return the study for one run's `arguments`, as `expand_sweeps` returns them."""
        if self.recorded_config:
            for argument in arguments:
                if argument.startswith(("experiment=", "~")) or "${" in argument:
                    raise ConfigError(f"{argument} cannot change a recorded config")
            study = read_study(self.recorded_config, self.config_dir)
            overrides = parse_values(arguments)
        else:
            study, overrides = self._load_experiment(arguments)
        study = apply_overrides(study, overrides)
        suffix = f"-shard-{study.shard.replace('/', '-of-')}" if study.shard else ""
        return study if study.out else replace(study, out=f"results/runs/{study.name}{suffix}")

    def _load_experiment(self, arguments: Sequence[str]) -> tuple[Study, dict[str, Any]]:
        """Return the study that the selected files define, and the overrides to apply to it."""
        values = parse_values([text for text in arguments if _VALUE_ARGUMENT.match(text)])
        selections, repeated_methods = _split_repeated_methods(
            [text for text in arguments if not _VALUE_ARGUMENT.match(text)]
        )
        selected_keys = [text.partition("=")[0].lstrip("+") for text in selections]
        try:
            config = _merge_files(selections, self.catalogue.search_path)
            name = config.hydra.runtime.choices.get("experiment")
            del config["hydra"]
            # A selected option is also an override, which may filter the scenarios.
            overrides = {key: config.get(key) for key in selected_keys if key in COMPONENT_GROUPS}
            settings, overrides = _resolve_interpolations(config, overrides | values)
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            raise ConfigError(_format_hydra_error(error)) from error
        _validate_structure(settings)
        study = Study(**settings, name=name, config_dir=self.config_dir)
        if repeated_methods:
            overrides["method"] = [*study.method.values(), *repeated_methods]
        return study, overrides


@contextmanager
def _initialize_hydra() -> Iterator[None]:
    """Initialise Hydra on conf/, then restore the state of any enclosing Hydra application."""
    previous = GlobalHydra.instance().hydra
    previous_version_base = VersionBase.instance().version_base
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_module("kernstop.conf", version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = previous
        VersionBase.instance().version_base = previous_version_base


def _merge_files(selections: list[str], search_path: list[Path]) -> DictConfig:
    # The first directory is Hydra's primary one.
    urls = [QuotedString(f"file://{path}", Quote.single).with_quotes() for path in search_path[1:]]
    with _initialize_hydra():
        config = hydra.compose(
            "config",
            [f"hydra.searchpath=[{','.join(urls)}]", *selections],
            return_hydra_config=True,
        )
    OmegaConf.set_struct(config, False)
    return config


def _resolve_interpolations(config: DictConfig, overrides: dict[str, Any]) -> tuple[Any, Any]:
    """Return `config` and `overrides` as dicts with each `${key}` replaced by its new value."""
    overrides_node = OmegaConf.create(overrides, parent=config)
    for key, value in overrides.items():
        path = key.lstrip("+")
        if key not in GROUPS and OmegaConf.select(config, path, default=_ABSENT) is not _ABSENT:
            OmegaConf.update(config, path, value, merge=False)
    return (
        OmegaConf.to_container(config, resolve=True, throw_on_missing=True),
        OmegaConf.to_container(overrides_node, resolve=True),
    )


def _validate_structure(settings: dict[str, Any]) -> None:
    validate_keys(settings, SETTINGS)
    for group in COMPONENT_GROUPS:
        validate_spec(group, settings.get(group))
    methods = settings.get("method")
    if not isinstance(methods, dict):
        raise ConfigError(f"method must map each name to a `_target_` in YAML; got {methods!r}")
    for name, spec in methods.items():
        validate_spec(f"method.{name}", spec)
        if not re.fullmatch(r"\w[\w.-]*", str(name)):
            raise ConfigError(
                f"method names must have only letters, digits and _; got {name!r}. "
                "Use label for other text"
            )


def _split_repeated_methods(selections: list[str]) -> tuple[list[str], list[str]]:
    """Return `selections` with each method listed once, as Hydra requires, and the repeats."""
    unique_selections = []
    repeated_methods = []
    for text in selections:
        if text.startswith("method=["):
            names = split_option_names(text.removeprefix("method="))
            repeated_methods = [name for index, name in enumerate(names) if name in names[:index]]
            text = f"method=[{','.join(dict.fromkeys(names))}]"
        unique_selections.append(text)
    return unique_selections, repeated_methods


def _format_hydra_error(error: BaseException) -> str:
    """Return a one-line message that names the key, without Hydra's search path and node types."""
    cause = error.__cause__ or error
    key = getattr(cause, "full_key", None)
    reason = " ".join(re.split(r"\n    full_key|Config search path", str(cause))[0].split())
    return f"{key}: {reason}" if key else reason
