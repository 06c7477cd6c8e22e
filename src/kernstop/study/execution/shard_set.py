"""Reads the shards of a run or of a sweep, and checks that together they are exactly one run."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kernstop.inference.arrays import Array
from kernstop.study.errors import OutputError
from kernstop.study.execution.runner import load_block
from kernstop.study.storage.blocks import Block, Plan
from kernstop.study.storage.recorded_plan import decode_plan
from kernstop.study.storage.shard_record import (
    Shard,
    ShardRecord,
    compute_block_checksum,
    read_shard_record,
)
from kernstop.study.storage.store import DiskStore, Extras

# The settings that affect no result, and so may differ between shards.
_EXECUTION_KEYS = ("out", "shard", "n_jobs", "backend", "time_limit")


@dataclass(frozen=True)
class StoredShard:
    """A shard's directory and its shard.json."""

    directory: Path
    record: ShardRecord

    @property
    def shard(self) -> Shard:
        return Shard.from_text(self.record["shard"])

    @cached_property
    def plan(self) -> Plan:
        return decode_plan(self.record["plan"], lambda replay: self.record["command"])

    def load_block(self, block: Block) -> tuple[Array, Extras]:
        """Return the values and extras of `block` for this shard's replications."""
        replications = self.shard.select_replications(self.plan.study.replications)
        return load_block(self.plan, DiskStore(self.directory), block, replications)

    def __str__(self) -> str:
        return f"{self.directory} (shard {self.shard})"


def read_shards(directories: Sequence[Path]) -> list[StoredShard]:
    """Return the shards in `directories`, in order. Raise an OutputError with every problem."""
    shards, problems = _inspect_directories(directories)
    if problems:
        raise OutputError("cannot merge these shards:\n  " + "\n  ".join(dict.fromkeys(problems)))
    return shards


def _inspect_directories(
    directories: Sequence[Path], check_coverage: bool = True
) -> tuple[list[StoredShard], list[str]]:
    """Return the shards of the majority's study, and a sentence for each problem."""
    candidates, shards, problems = [], [], []
    for directory in directories:
        try:
            candidates.append(StoredShard(directory, read_shard_record(directory)))
        except OutputError as error:
            problems.append(str(error))
    if not candidates:
        return [], problems

    candidates.sort(key=lambda stored: stored.shard)
    identities = [_build_identity(stored) for stored in candidates]
    counts = Counter(map(repr, identities))
    reference_index = max(range(len(candidates)), key=lambda i: counts[repr(identities[i])])
    reference = candidates[reference_index]
    for stored, identity in zip(candidates, identities, strict=True):
        difference = _describe_difference(identity, identities[reference_index])
        if difference:
            kind, details = difference
            problems.append(
                f"{stored} is from another {kind} than {reference.directory}: {details}"
            )
        else:
            shards.append(stored)
    if check_coverage:
        problems += _check_coverage(shards, reference.shard.total)

    if "sweep" in reference.record:
        for entry in reference.record["sweep"]["runs"]:
            paths = {stored.directory / entry["directory"]: stored for stored in shards}
            started = [path for path in paths if path.exists()]
            problems += [
                f"{paths[p]} is unfinished: it lacks {p.name}" for p in paths if p not in started
            ]
            runs, run_problems = _inspect_directories(started, check_coverage=False)
            problems += run_problems
            problems += [
                f"{run} is not part of {paths[run.directory]}"
                for run in runs
                if run.shard != paths[run.directory].shard
            ]
    else:
        problems += [problem for stored in shards for problem in _check_results(stored)]
    return shards, problems


def _build_identity(stored: StoredShard) -> dict[str, dict[str, Any]]:
    """Return the values that all shards must share, by the kind of difference that they show."""
    record = stored.record
    config: dict[str, Any] = {"the number of shards": stored.shard.total, "--multirun": None}
    code: dict[str, list[str]] = defaultdict(list)
    if "sweep" in record:
        config["--multirun"] = [entry["directory"] for entry in record["sweep"]["runs"]]
        config["x_axis"] = record["sweep"]["x_axis"]
    else:
        study = record["plan"]["study"]
        for key, value in study.items():
            if key not in _EXECUTION_KEYS:
                config |= _flatten_setting("experiment" if key == "name" else key, value)
        config["method"] = list(study["method"])  # Their order is that of the tables.
        for block in record["plan"]["blocks"]:
            for key_fields in (block["data_fields"], *block["method_fields"].values()):
                for name, digest in key_fields.items():
                    code[name].append(digest)
    return {"software version": record["software"], "config": config, "plug-in version": code}


def _flatten_setting(key: str, value: Any) -> dict[str, Any]:
    """Return the leaves of an encoded setting by dotted key."""
    match value:
        case {"$component": [_, spec]}:
            return _flatten_setting(key, spec)
        case dict():
            children = value.items()
        case [dict(), *_]:
            children = dict(enumerate(value)).items()
        case _:
            return {key: value}
    return {
        path: leaf
        for name, child in children
        for path, leaf in _flatten_setting(f"{key}.{name}", child).items()
    }


def _describe_difference(
    identity: dict[str, dict[str, Any]], reference: dict[str, dict[str, Any]]
) -> tuple[str, str] | None:
    """Return the first kind in which `identity` differs from `reference`, and the differences."""
    for kind, actual in identity.items():
        expected = reference[kind]
        # Comparing the text makes NaN equal to itself.
        keys = [
            key for key in expected | actual if repr(actual.get(key)) != repr(expected.get(key))
        ]
        if "--multirun" in keys:  # A sweep's record has no settings to compare.
            keys = ["--multirun"]
        # Omit the parameters of a method or a component that is itself another one.
        replaced = tuple(
            key.removesuffix("._target_") + "."
            for key in keys
            if key.endswith("._target_") or key == "method"
        )
        keys = [
            key
            for key in keys
            if not key.startswith(replaced) or (key.endswith("._target_") and "method" not in keys)
        ]
        if keys and kind == "plug-in version":
            return kind, "; ".join(f"{key} differs" for key in keys)
        if keys:
            return kind, "; ".join(f"{k} is {actual.get(k)}, not {expected.get(k)}" for k in keys)
    return None


def _check_coverage(shards: list[StoredShard], total: int) -> Iterator[str]:
    directories = defaultdict(list)
    for stored in shards:
        directories[stored.shard.number].append(str(stored.directory))
    for number, names in directories.items():
        if len(names) > 1:
            yield f"shard {number}/{total} is repeated: {', '.join(names)}"
    # The gaps are in the syntax of `sbatch --array`.
    gaps = [
        str(low + 1) if high - low == 2 else f"{low + 1}-{high - 1}"
        for low, high in itertools.pairwise([0, *directories, total + 1])
        if high - low > 1
    ]
    if gaps:
        yield f"missing shards, of {total}: {','.join(gaps)}"


def _check_results(stored: StoredShard) -> Iterator[str]:
    results = stored.record["results"]
    if results is None:
        yield f"{stored} is unfinished; continue it with: {stored.record['command']}"
    elif any(
        compute_block_checksum(*stored.load_block(block)) != checksum
        for block, checksum in zip(stored.plan.blocks, results["checksums"], strict=True)
    ):
        yield (
            f"{stored} is damaged: its store does not match its checksums; "
            f"repair it with: {stored.record['command']}"
        )
