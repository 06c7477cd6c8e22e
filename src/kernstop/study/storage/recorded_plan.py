"""Converts a plan to built-in types and back, so that tables can be built without its plug-ins."""

from dataclasses import dataclass, field, fields
from typing import Any

from kernstop.study.config.component import Component
from kernstop.study.config.settings import SETTINGS, Backend, Study
from kernstop.study.storage.blocks import Block, CommandFormatter, Plan

# The fields that only simulation needs, or that are encoded separately.
_OMITTED_PLAN_FIELDS = ("study", "blocks", "sources", "format_command", "isolated")


@dataclass(frozen=True, kw_only=True)
class _RecordedStudy(Study):
    """A study that was validated on another machine. Its components cannot be built."""

    sigma_mismatches: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        pass

    def describe_sigma_mismatches(self) -> dict[str, str]:
        return self.sigma_mismatches


def encode_plan(plan: Plan) -> dict[str, Any]:
    """Return all that the tables of `plan` depend on. Its user modules must be importable."""
    study = plan.study
    return {
        "study": {key: _encode_value(getattr(study, key)) for key in ("name", *SETTINGS)},
        "sigma_mismatches": study.describe_sigma_mismatches(),
        "blocks": [_encode_fields(block, ()) for block in plan.blocks],
        "other_fields": _encode_fields(plan, _OMITTED_PLAN_FIELDS),
    }


def decode_plan(
    encoded: dict[str, Any], format_command: CommandFormatter, **overrides: Any
) -> Plan:
    """Return a plan that can be summarised but not run, with `overrides` in its study."""
    settings = _decode_value(encoded["study"]) | overrides
    return Plan(
        study=_RecordedStudy(**settings, sigma_mismatches=encoded["sigma_mismatches"]),
        blocks=[Block(**block) for block in _decode_value(encoded["blocks"])],
        sources={},
        format_command=format_command,
        **_decode_value(encoded["other_fields"]),
    )


def _encode_fields(instance: Plan | Block, omitted_names: tuple[str, ...]) -> dict[str, Any]:
    names = [item.name for item in fields(instance) if item.name not in omitted_names]
    return {name: _encode_value(getattr(instance, name)) for name in names}


def _encode_value(value: Any) -> Any:
    """Return `value` in JSON's types. A one-item dict whose key starts with $ is a type tag."""
    if isinstance(value, Component):
        return {"$component": [value.name, _encode_value(value.spec)]}
    if isinstance(value, Backend):
        return {"$backend": vars(value)}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode_value(item) for key, item in value.items()}
        return {"$items": _encode_value(list(value.items()))}
    return [_encode_value(item) for item in value] if isinstance(value, list | tuple) else value


def _decode_value(value: Any) -> Any:
    match value:
        case {"$component": [name, spec]}:
            return Component(name, _decode_value(spec))
        case {"$backend": options}:
            return Backend(**options)
        case {"$items": items}:
            return dict(_decode_value(items))
        case dict():
            return {key: _decode_value(item) for key, item in value.items()}
        case list():
            return [_decode_value(item) for item in value]
    return value
