"""Joins the shards of a run into the unsharded run, without simulating or importing plug-ins."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.study.errors import OutputError
from kernstop.study.execution.runner import build_failure_rows, publish_run
from kernstop.study.execution.shard_set import StoredShard
from kernstop.study.execution.tasks import Failure
from kernstop.study.results.study_results import StudyResults
from kernstop.study.results.summary import summarise_blocks
from kernstop.study.results.sweep import SweepRun
from kernstop.study.storage.blocks import Block, Plan
from kernstop.study.storage.outputs import reject_shard_directory
from kernstop.study.storage.recorded_plan import decode_plan
from kernstop.study.storage.reuse import explain_cache_misses
from kernstop.study.storage.shard_record import read_shard_record
from kernstop.study.storage.store import FIELDS, Chunk, DiskStore, Extras

# A string literal, or a keyword argument `shard` or `out`, in a call of `run_study`.
_STRING_PATTERN = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_CALL_TOKEN = re.compile(rf"{_STRING_PATTERN}|(\b(?:shard|out)={_STRING_PATTERN}(?:, )?)")


def merge_shards(shards: Sequence[StoredShard], out: str) -> Iterator[SweepRun]:
    """Write the run, or each run of the sweep, that `read_shards` found, and yield its results.

    The swept values are empty for a single run.
    """
    output_directory = Path(out).expanduser()
    for stored in shards:
        if output_directory.resolve().is_relative_to(stored.directory.resolve()):
            raise OutputError(f"--out must be outside the shards' directories; got {out}")
    reject_shard_directory(output_directory)
    if "sweep" not in shards[0].record:
        yield {}, _merge_run(shards, out)
        return
    for entry in shards[0].record["sweep"]["runs"]:
        directories = [stored.directory / entry["directory"] for stored in shards]
        run_shards = [StoredShard(path, read_shard_record(path)) for path in directories]
        yield entry["values"], _merge_run(run_shards, f"{out}/{entry['directory']}")


def _merge_run(shards: Sequence[StoredShard], out: str) -> StudyResults:
    first = shards[0].record
    format_command = partial(_format_unsharded_command, first["command"], out)
    plan = decode_plan(first["plan"], format_command, out=out, shard=None)
    failures = {
        index: [Failure(*row) for s in shards for row in s.record["results"]["failures"][index]]
        for index in range(len(plan.blocks))
    }
    extra_names = {name for stored in shards for name in stored.record["results"]["extra_names"]}

    def copy_blocks(store: DiskStore) -> Iterator[tuple[Block, Array, Extras, Array]]:
        for block, seconds in zip(plan.blocks, first["results"]["seconds"], strict=True):
            values, extras = _concatenate_block(shards, block)
            shape = (-1, plan.study.replications)
            chunk = Chunk(
                block.build_cell_keys(plan.study.c),
                0,
                values.reshape(*shape, len(FIELDS)),
                {name: extra.reshape(shape) for name, extra in extras.items()},
            )
            store.save_chunk(block.data_key, chunk)
            yield block, values, extras, np.array(seconds, float)

    def summarise(store: DiskStore, csv_file: TextIO) -> tuple[Plan, StudyResults]:
        # Record the cache key fields, so that a later run can say why it reuses nothing.
        nothing_pending = np.zeros((len(plan.study.method), 1, 1), bool)
        explain_cache_misses(plan, store, [nothing_pending] * len(plan.blocks))
        failure_rows = build_failure_rows(plan, failures)
        results = summarise_blocks(
            plan, copy_blocks(store), sorted(extra_names), failure_rows, csv_file
        )
        return plan, replace(results, environment=first["results"]["environment"])

    return publish_run(Path(out).expanduser(), summarise)


def _concatenate_block(shards: Sequence[StoredShard], block: Block) -> tuple[Array, Extras]:
    parts = [stored.load_block(block) for stored in shards]
    names = sorted({name for _, extras in parts for name in extras})
    return np.concatenate([values for values, _ in parts], axis=2), {
        name: np.concatenate(
            [extras.get(name, np.full(values.shape[:3], np.nan)) for values, extras in parts],
            axis=2,
        )
        for name in names
    }


def _format_unsharded_command(command: str, out: str, replay: str | None) -> str:
    """Return a shard's `command`, a shell line or a Python call, for the whole run in `out`."""
    if command.startswith("kernstop.run_study("):
        call = _CALL_TOKEN.sub(lambda match: "" if match[1] else match[0], command)
        arguments = [call.partition("(")[2].removesuffix(")").removesuffix(", ")]
        if re.match(r"study\b", arguments[0]):  # The `Study` object may set `shard`.
            arguments.append("shard=None")
        arguments += [f"out={out!r}", f"replay={replay!r}" if replay else ""]
        return f"kernstop.run_study({', '.join(filter(None, arguments))})"
    # `out` keeps its position, so that the command is the one that an unsharded run records.
    words = [
        f"out={out}" if re.match(r"\+*out=", word) else word
        for word in shlex.split(command)
        if not re.match(r"\+*shard=", word)
    ]
    if f"out={out}" not in words:
        words.append(f"out={out}")
    return shlex.join([*words, f"replay={replay}"] if replay else words)
