"""Reads the config.yaml of a finished run back into a `Study`."""

from pathlib import Path
from typing import Any

import yaml

from kernstop.study.config.settings import SETTINGS, Study, validate_keys
from kernstop.study.errors import ConfigError

# Keys that a run adds to config.yaml for its tables and figures.
_METADATA_KEYS = (
    "method_properties",
    "scenario_labels",
    "self_calibrated",
    "sigma_mismatch",
    "swept",
)


def read_study(file: Path, config_dir: Path | None) -> Study:
    """Return the study recorded in `file`, with the user's options looked up in `config_dir`."""
    try:
        config = yaml.safe_load(file.read_text("utf-8"))
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"--from: cannot read {file}: {error}") from error
    if not isinstance(config, dict) or not {"experiment", "method"} <= set(config):
        raise ConfigError(f"--from must be the config.yaml of a run; got {file}")
    name = str(config.pop("experiment"))
    settings = {key: value for key, value in config.items() if key not in _METADATA_KEYS}
    validate_keys(settings, SETTINGS)
    for key, value in settings.items():
        _reject_python_objects(key, value)
    return Study(**settings, name=name, config_dir=config_dir)


def _reject_python_objects(key: str, value: Any) -> None:
    if isinstance(value, list):
        for item in value:
            _reject_python_objects(key, item)
    elif isinstance(value, dict) and "_target_" not in value:
        if isinstance(value.get("object"), str):
            raise ConfigError(
                f"--from: {key} was the Python object {value['object']}, which YAML cannot "
                "represent; replace it with a `_target_: module.function`"
            )
        for child_key, item in value.items():
            _reject_python_objects(f"{key}.{child_key}", item)
