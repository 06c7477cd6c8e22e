"""Runs a plan: simulates the tests that the store lacks, then summarises and publishes all."""

import io
import logging
import platform
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.report.machine import describe_environment
from kernstop.report.progress import track_progress
from kernstop.study.config.fingerprint import compute_digest
from kernstop.study.execution.dispatch import build_tasks, dispatch_tasks
from kernstop.study.execution.failures import FailureLog
from kernstop.study.execution.plan import activate_plan
from kernstop.study.execution.shards import ShardResult, check_shard_directory, validate_shard
from kernstop.study.execution.solve import bracket_targets
from kernstop.study.execution.tasks import Failure, Task
from kernstop.study.storage import outputs
from kernstop.study.storage.blocks import Block, Plan
from kernstop.study.storage.recorded_plan import encode_plan
from kernstop.study.storage.reuse import explain_cache_misses
from kernstop.study.storage.shard_record import Shard, compute_block_checksum, write_shard_record
from kernstop.study.storage.store import FIELDS, Chunk, DiskStore, Extras, Store
lazy from kernstop.study.results.files import write_files
lazy from kernstop.study.results.study_results import StudyResults
lazy from kernstop.study.results.summary import summarise_blocks


class _StoreStatus(NamedTuple):
    replications: range  # those that this run computes: all, or a shard's
    pending_masks: list[Array]  # one per block, of shape (methods, c, len(replications))
    extra_names: set[str]  # of the tests that are already stored

    @property
    def pending_count(self) -> int:
        return sum(int(mask.sum()) for mask in self.pending_masks)


# Each block's index → its failures.
type BlockFailures = dict[int, list[Failure]]


def run_plan(plan: Plan) -> StudyResults | ShardResult:
    """Run `plan`, or its shard, and write its files if `plan.study.out` is set."""
    with activate_plan(plan):
        if plan.study.shard:
            return _run_shard(plan, validate_shard(plan.study))
        if plan.study.out:
            return _run_on_disk(plan, Path(plan.study.out).expanduser())
        store = Store()
        csv_file = io.StringIO()
        _, results = _run_or_solve(plan, store, _scan_store(plan, store), csv_file)
        return replace(results, replications_csv=csv_file.getvalue())


def publish_run(
    output_directory: Path, summarise: Callable[[DiskStore, TextIO], tuple[Plan, StudyResults]]
) -> StudyResults:
    """Lock `output_directory`, and publish there the results that `summarise` returns.

    `summarise` receives the store and the open replications.csv, and also returns their plan.
    """
    store = DiskStore(output_directory)
    run_markers = [outputs.get_manifest_path(store)]
    outputs.reject_foreign_files(output_directory, run_markers)
    with store.acquire_lock():
        # The name is fixed, so that the next run cleans up after an interrupted one.
        staging_directory = store.root / "staging"
        staging_directory.mkdir(exist_ok=True)
        csv_path = staging_directory / "replications.csv"
        with csv_path.open("w", encoding="utf-8", newline="") as csv_file:
            final_plan, results = summarise(store, csv_file)
        results = replace(results, replications_csv=outputs.FileReference(csv_path))
        write_files(results, staging_directory)

        # Files may have appeared during the run.
        outputs.reject_foreign_files(output_directory, run_markers)
        manifest = outputs.build_manifest(final_plan)
        overwrite = outputs.extends_published_run(manifest, store)
        archive_directory = outputs.publish_files(staging_directory, store, manifest, overwrite)
        shutil.rmtree(staging_directory)
        return replace(
            results,
            replications_csv=outputs.FileReference(output_directory / csv_path.name),
            out=output_directory,
            earlier=archive_directory,
        )


def build_failure_rows(plan: Plan, failures: BlockFailures) -> list[tuple[str, int, str, str]]:
    """Return the rows of failures.csv, which do not depend on the order of `failures`."""
    # The log keeps the first few messages, so it receives them in the order of a serial run.
    failure_log = FailureLog(plan)
    for index in sorted(failures, key=lambda index: (-plan.blocks[index].n, index)):
        ordered = sorted(failures[index], key=lambda f: (f.replication, f.method_index, -f.c_index))
        failure_log.add_failures(index, ordered)
    return failure_log.build_rows()


def _run_on_disk(plan: Plan, output_directory: Path) -> StudyResults:
    def summarise(store: DiskStore, csv_file: TextIO) -> tuple[Plan, StudyResults]:
        status = _scan_store(plan, store)
        reasons = _log_cache_misses(plan, store, status)
        final_plan, results = _run_or_solve(plan, store, status, csv_file)
        return final_plan, replace(results, not_reused=reasons)

    return publish_run(output_directory, summarise)


def _run_shard(plan: Plan, shard: Shard) -> ShardResult:
    """Simulate the replications of `shard`, and record them as finished in shard.json."""
    store = DiskStore(Path(str(plan.study.out)).expanduser())
    replications = shard.select_replications(plan.study.replications)
    header = {"plan": encode_plan(plan), "command": plan.format_command(None)}
    check_shard_directory(store.output_directory, shard)
    with store.acquire_lock():
        write_shard_record(store, shard, **header, results=None)
        status = _scan_store(plan, store, replications)
        if replications:
            _log_cache_misses(plan, store, status)
        # One machine's timings are enough, and they stay comparable.
        failures, extra_names = _simulate_pending(
            plan, store, status, measure_time=shard.number == 1
        )
        results = {
            "checksums": [
                compute_block_checksum(*load_block(plan, store, block, replications))
                for block in plan.blocks
            ],
            "failures": [failures.get(index, []) for index in range(len(plan.blocks))],
            "extra_names": sorted(extra_names),
            "seconds": [
                [
                    None if np.isnan(value) else value
                    for value in _load_timings(store, block).tolist()
                ]
                for block in plan.blocks
            ],
            "environment": describe_environment(),
        }
        write_shard_record(store, shard, **header, results=results)
    return ShardResult(
        shard=str(shard),
        out=store.output_directory,
        replications=replications,
        simulated=status.pending_count,
        reused=sum(mask.size for mask in status.pending_masks) - status.pending_count,
        failure_rows=build_failure_rows(plan, failures),
    )


def _log_cache_misses(plan: Plan, store: DiskStore, status: _StoreStatus) -> list[str]:
    reasons = explain_cache_misses(plan, store, status.pending_masks)
    if reasons:
        logging.getLogger(__name__).warning("Not reusing stored work: %s.", "; ".join(reasons))
    return reasons


def _run_or_solve(
    plan: Plan, store: Store, status: _StoreStatus, csv_file: TextIO
) -> tuple[Plan, StudyResults]:
    """Return the plan of the reported cells, which `solve` must first find, and their results."""
    if not plan.study.solve:
        return plan, _run_pending(plan, store, status, csv_file)
    final_plan, search_count = bracket_targets(
        plan, lambda step: _run_pending(step, store, _scan_store(step, store), io.StringIO())
    )
    results = _run_pending(final_plan, store, _scan_store(final_plan, store), csv_file)
    # Record the search range, so that rerunning the config repeats the search.
    config = results.config | {"n": plan.study.n, "c": plan.study.c}
    return final_plan, replace(results, config=config, simulated=results.simulated + search_count)


def _run_pending(plan: Plan, store: Store, status: _StoreStatus, csv_file: TextIO) -> StudyResults:
    """Simulate the pending tests into `store`, and summarise all tests of `plan`."""
    failures, extra_names = _simulate_pending(plan, store, status)
    blocks = (
        (block, *load_block(plan, store, block, status.replications), _load_timings(store, block))
        for block in plan.blocks
    )
    results = summarise_blocks(
        plan, blocks, sorted(extra_names), build_failure_rows(plan, failures), csv_file
    )
    return replace(results, simulated=status.pending_count)


def _simulate_pending(
    plan: Plan, store: Store, status: _StoreStatus, measure_time: bool = True
) -> tuple[BlockFailures, set[str]]:
    """Simulate the pending tests into `store`. Return the failures and the names of all extras."""
    failures: BlockFailures = defaultdict(list)
    extra_names = set(status.extra_names)
    untimed_masks = [
        np.isnan(_load_timings(store, block))
        & [measure_time and block.includes_cell(m) for m in plan.study.method]
        for block in plan.blocks
    ]
    if not status.pending_count and not any(mask.any() for mask in untimed_masks):
        return failures, extra_names
    tasks = _build_range_tasks(plan, status, untimed_masks)
    progress = track_progress(status.pending_count, "tests")
    with closing(dispatch_tasks(plan, tasks)) as task_results, progress as add_progress:
        for result in task_results:
            block = plan.blocks[result.block_index]
            count = result.values.shape[2]
            values = result.values.reshape(-1, count, len(FIELDS))
            if result.is_timing:
                data_key, keys = _build_timing_keys(block)
                store.save_chunk(data_key, Chunk(keys, 0, values, {}))
                continue
            extras = {name: extra.reshape(-1, count) for name, extra in result.extras.items()}
            keys = block.build_cell_keys(plan.study.c)
            store.save_chunk(block.data_key, Chunk(keys, result.start, values, extras))
            extra_names.update(name for name in extras if not np.isnan(extras[name]).all())
            failures[result.block_index] += result.failures
            offset = result.start - status.replications.start
            mask = status.pending_masks[result.block_index]
            add_progress(int(mask[:, :, offset : offset + count].sum()))
    return failures, extra_names


def _build_range_tasks(
    plan: Plan, status: _StoreStatus, untimed_masks: list[Array]
) -> Iterator[Task]:
    """Yield the tasks of `status.replications`, sized so that a shard too occupies its workers."""
    if plan.study.shard:
        count = max(1, len(status.replications))
        plan = replace(plan, study=replace(plan.study, replications=count))
    for task in build_tasks(plan, status.pending_masks, untimed_masks):
        offset = 0 if task.is_timing else status.replications.start
        yield task._replace(start=task.start + offset)


def _scan_store(plan: Plan, store: Store, replications: range | None = None) -> _StoreStatus:
    if replications is None:
        replications = range(plan.study.replications)
    status = _StoreStatus(replications, [], set())
    for block in plan.blocks:
        values, extras = load_block(plan, store, block, replications)
        included = [[block.includes_cell(m, c) for c in plan.study.c] for m in plan.study.method]
        status.pending_masks.append(np.isnan(values[..., 0]) & np.array(included)[..., None])
        status.extra_names.update(extras)
    return status


def load_block(plan: Plan, store: Store, block: Block, replications: range) -> tuple[Array, Extras]:
    """Return the values (methods, c, replications, FIELDS) and extras of `block` in `store`."""
    study = plan.study
    shape = (len(study.method), len(study.c), len(replications))
    keys = block.build_cell_keys(study.c)
    values, extras = store.load_cells(block.data_key, keys, len(replications), replications.start)
    return values.reshape(*shape, len(FIELDS)), {k: v.reshape(shape) for k, v in extras.items()}


def _build_timing_keys(block: Block) -> tuple[str, list[str]]:
    """Return the data key and cell keys of the timings, which are cached per host."""
    keys = [compute_digest("seconds", key, platform.node()) for key in block.method_keys]
    return f"{block.data_key}-timing", keys


def _load_timings(store: Store, block: Block) -> Array:
    """Return each method's seconds per test, NaN if not yet measured."""
    values, _ = store.load_cells(*_build_timing_keys(block), replications=1)
    return values[:, 0, 0]
