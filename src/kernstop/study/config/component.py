"""`Component`: the serialisable description of a method, a kernel or a data generator."""

import functools
import inspect
import pickle
import pkgutil
import re
from annotationlib import Format
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kernstop.inference.method.base import Method
from kernstop.study.config.fingerprint import compute_digest
from kernstop.study.config.migration import migrate_targets
from kernstop.study.config.plugins import Sources, collect_sources, hash_installed_target
from kernstop.study.statistics.base import CALIBRATION_OPTIONS, Statistic, replace_options
lazy from kernstop.study.config.pickling import PickledObject, pickle_object


class ComponentDigests(NamedTuple):
    """The digests that key a component's stored results."""

    settings: str
    code: str


@dataclass(frozen=True)
class Component:
    """A `_target_` with its arguments, or a snapshot of a Python object."""

    name: str
    spec: dict[str, Any]  # its entry in config.yaml; for an object, only `object` and `label`
    pickled: PickledObject | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "spec", migrate_targets(self.spec))

    @classmethod
    def from_value(cls, value: Any) -> Component:
        """Create a component from a mapping with a `_target_`, or from any Python object."""
        if isinstance(value, Mapping):
            target = value.get("_target_")
            if not isinstance(target, str):
                raise ValueError(f"a dict needs a `_target_: module.function`; got {dict(value)}")
            spec = _convert_to_builtins(value)
            return cls(str(spec.pop("_name_", re.split("[.:]", target)[-1])), spec)
        name = get_object_name(value)
        try:
            return cls(name, {"object": name}, pickle_object(value))
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(
                f"{name} cannot be sent to workers ({error}); create that value inside "
                "the function, or name the function by its `_target_`"
            ) from error

    @property
    def label(self) -> str:
        """The text that figures and reports show."""
        return str(self.spec.get("label") or self.name)

    @property
    def target_name(self) -> str:
        """The `_target_`, or the name of the Python object."""
        return self.spec["object" if self.pickled else "_target_"]

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of the `_target_`."""
        if self.pickled:
            return {}
        return {key: value for key, value in self.spec.items() if key != "label" and key[0] != "_"}

    def has_parameter(self, path: str) -> bool:
        """Return whether `spec` has an entry at the dotted `path`."""
        node: Any = None if self.pickled else self.spec
        for key in path.split("."):
            if not isinstance(node, dict) or key not in node:
                return False
            node = node[key]
        return True

    def replace_parameter(self, path: str, value: Any) -> Component:
        """Return a copy whose `spec` has `value` at the dotted `path`."""
        if self.pickled:
            raise ValueError(f"{self.name} is a Python object, so set {path} where you create it")
        *parent_keys, leaf_key = path.split(".")
        spec = node = _convert_to_builtins(self.spec)
        for key in parent_keys:
            node = node.setdefault(key, {})
        node[leaf_key] = _convert_to_builtins(value)
        return replace(self, spec=spec)

    def collect_sources(self) -> Sources:
        """Read the local modules that the component imports."""
        return collect_sources(self.pickled.imports if self.pickled else _find_targets(self.spec))

    def compute_digests(self, sources: Sources) -> ComponentDigests:
        """Hash the component's settings and its code, whose local modules are `sources`."""
        texts = {name: source.text for name, source in sources.items()}
        if self.pickled:
            return ComponentDigests("object", compute_digest(texts, self.pickled.digest))
        # kernstop's code is part of every key already.
        installed = [
            hash_installed_target(target)
            for target in _find_targets(self.spec)
            if re.split("[.:]", target)[0] not in ("kernstop", *sources)
        ]
        return ComponentDigests(
            compute_digest(self.target_name, self.arguments), compute_digest(texts, installed)
        )

    def build(self, **defaults: Any) -> Any:
        """Return a new object: a class instantiated with `arguments`, or a function bound to them.

        `defaults` fill those parameters of a class whose default is absent or None. Unlike
        Hydra's `instantiate`, this needs neither Hydra on the workers nor `_partial_`.
        """
        target = self._load_target()
        if self.pickled and not inspect.isclass(target):
            return target
        arguments = _build_nested_targets(self.arguments)
        if isinstance(target, Statistic):
            return replace_options(target, arguments)
        if not inspect.isclass(target):
            get_signature(target).bind_partial(**arguments)  # rejects an unknown argument early
            return functools.partial(target, **arguments)
        unset_names = self._find_unset_parameters(target)
        arguments |= {key: value for key, value in defaults.items() if key in unset_names}
        if not issubclass(target, Statistic):
            return target(**arguments)
        # A subclass's own constructor need not repeat the options of the calibration.
        parameters = get_signature(target).parameters
        options = {
            name: arguments.pop(name)
            for name in CALIBRATION_OPTIONS
            if name in arguments and name not in parameters
        }
        return replace_options(target(**arguments), options)

    def takes_default(self, name: str) -> bool:
        """Return whether `build` would pass on a default for the parameter `name`."""
        target = self._load_target()
        return inspect.isclass(target) and name in self._find_unset_parameters(target)

    def _load_target(self) -> Any:
        if self.pickled:
            return pickle.loads(self.pickled.payload)
        return pkgutil.resolve_name(self.target_name)

    def _find_unset_parameters(self, target: type) -> set[str]:
        return {
            name
            for name, parameter in get_signature(target).parameters.items()
            if is_unset(parameter)
        } - self.arguments.keys()


def get_signature(target: Any) -> inspect.Signature:
    """Return the signature of `target` without evaluating its annotations."""
    return inspect.signature(target, annotation_format=Format.STRING)


def is_unset(parameter: inspect.Parameter) -> bool:
    """Return whether the default of `parameter` is absent or None."""
    return parameter.default is None or parameter.default is parameter.empty


def get_object_name(value: Any) -> str:
    """Return the default name of a function, a partial, a method or another object."""
    if isinstance(value, functools.partial):
        return get_object_name(value.func)
    if isinstance(value, Method):
        return value.name
    if isinstance(value, Statistic) and value.function is not None:
        return get_object_name(value.function)
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")


def _find_targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield Component.from_value(value).target_name
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _find_targets(item)


def _build_nested_targets(value: Any) -> Any:
    if isinstance(value, dict):
        if "_target_" in value:
            return Component.from_value(value).build()
        return {key: _build_nested_targets(item) for key, item in value.items()}
    return [_build_nested_targets(item) for item in value] if isinstance(value, list) else value


def _convert_to_builtins(value: Any) -> Any:
    """Return a deep copy of `value` in the types that YAML and JSON can represent."""
    if isinstance(value, Mapping):
        return {key: _convert_to_builtins(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_convert_to_builtins(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(
        f"the arguments of a `_target_` must be numbers, strings, lists or dicts; got {value!r}. "
        "Use functools.partial for other values"
    )
