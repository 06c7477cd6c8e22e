"""The task that a worker receives, its execution and its result."""

import faulthandler
import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kernstop.inference.arrays import Array
from kernstop.study.config.fingerprint import get_software_versions
from kernstop.study.config.plugins import Sources, install_sources
from kernstop.study.errors import DataError, format_exception
from kernstop.study.execution.simulate import TIMING_REPEATS, Simulator
from kernstop.study.storage.store import FIELDS, Extras


class Task(NamedTuple):
    """Consecutive replications of one block, or the timing of that block's methods."""

    simulator_arguments: bytes  # pickled, because unpickling may import from `sources`
    sources: Sources
    software: dict[str, str]
    block_index: int
    n: int
    c: list[float]
    start: int  # the first replication
    pending_mask: Array  # (methods, c, replications)
    is_timing: bool
    time_limit: float | None


class Failure(NamedTuple):
    method_index: int
    c_index: int
    replication: int
    message: str


class TaskResult(NamedTuple):
    block_index: int
    start: int
    is_timing: bool  # if true, the first field of `values` is seconds, not a p-value
    values: Array  # (methods, c, replications, FIELDS), NaN where not pending or failed
    extras: Extras  # each (methods, c, replications)
    failures: list[Failure]


def run_task(task: Task, in_caller: bool) -> TaskResult:
    """Run `task` on one BLAS thread. If `in_caller`, restore the thread limit afterwards."""
    if task.software != get_software_versions():
        raise DataError(
            "a worker has another version of kernstop, NumPy or SciPy; install the same ones"
        )
    install_sources(task.sources)
    simulator = Simulator(*pickle.loads(task.simulator_arguments))
    # The rounding of eigh depends on the thread count. A worker keeps the limit, because
    # concurrent tasks may share its process.
    limits = threadpool_limits(1)
    try:
        return (_time_methods if task.is_timing else _run_replications)(simulator, task)
    finally:
        if in_caller:
            limits.restore_original_limits()


@contextmanager
def _enforce_timeout(seconds: float | None) -> Iterator[None]:
    """Exit the process after `seconds`: nothing else interrupts compiled code portably."""
    if seconds:
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        if seconds:
            faulthandler.cancel_dump_traceback_later()


def _time_methods(simulator: Simulator, task: Task) -> TaskResult:
    values = np.full((*task.pending_mask.shape, len(FIELDS)), np.nan)
    for method in np.flatnonzero(task.pending_mask).tolist():
        with _enforce_timeout(task.time_limit and TIMING_REPEATS * task.time_limit):
            values[method, ..., 0] = simulator.time_method(method, task.n)
    return TaskResult(task.block_index, task.start, True, values, {}, [])


def _run_replications(simulator: Simulator, task: Task) -> TaskResult:
    strengths = np.array(task.c)
    values = np.full((*task.pending_mask.shape, len(FIELDS)), np.nan)
    extras: Extras = defaultdict(lambda: np.full(task.pending_mask.shape, np.nan))
    failures = []
    for offset in np.flatnonzero(task.pending_mask.any(axis=(0, 1))).tolist():
        replication = task.start + offset
        draw = simulator.draw_replication(task.n, replication)
        for method, is_batched in enumerate(simulator.batched_mask):
            c_indices = np.flatnonzero(task.pending_mask[method, :, offset])
            batches = [c_indices] if is_batched and len(c_indices) else list(c_indices[:, None])
            while batches:
                batch = batches.pop()
                try:
                    with _enforce_timeout(task.time_limit):
                        fields, batch_extras = simulator.measure_method(
                            method, draw, strengths[batch]
                        )
                    values[method, batch, offset] = fields
                    for name, extra in batch_extras.items():
                        extras[name][method, batch, offset] = extra
                except (Exception, SystemExit) as error:
                    if len(batch) > 1:  # Retry each strength alone, to isolate the failure.
                        batches.extend(batch[:, None])
                    else:
                        failures.append(
                            Failure(method, int(batch[0]), replication, format_exception(error))
                        )
    return TaskResult(task.block_index, task.start, False, values, dict(extras), failures)
