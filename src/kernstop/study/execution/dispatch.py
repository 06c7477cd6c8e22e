"""Splits pending replications into tasks, runs them on workers and diagnoses worker crashes."""

import importlib
import pickle
from collections.abc import Generator, Iterator

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.study.config.fingerprint import get_software_versions
from kernstop.study.errors import BackendError, WorkerDiedError
from kernstop.study.execution.tasks import Task, TaskResult
from kernstop.study.execution.workers import start_workers
from kernstop.study.storage.blocks import Plan
lazy from kernstop.study.results.files import warm_up_matplotlib

# Heuristics that balance the load and bound the work lost to an interruption.
_MAX_REPLICATIONS_PER_TASK = 50
_MAX_ROWS_PER_TASK = 200_000
_MIN_TASKS_PER_BLOCK = 4


def build_tasks(
    plan: Plan, pending_masks: list[Array], untimed_masks: list[Array]
) -> Iterator[Task]:
    """Yield tasks from each block's masks, of shape (methods, c, replications) and (methods,)."""
    study = plan.study
    # The largest n goes first, so that the last tasks are short and the workers finish together.
    for index, block in sorted(enumerate(plan.blocks), key=lambda item: -item[1].n):
        methods = list(study.get_methods(block.scenario).values())
        timing_task = Task(
            simulator_arguments=pickle.dumps((block.settings, methods)),
            sources=plan.sources,
            software=get_software_versions(),
            block_index=index,
            n=block.n,
            c=study.c,
            start=0,
            pending_mask=untimed_masks[index][:, None, None],
            is_timing=True,
            time_limit=study.time_limit,
        )
        max_size = min(_MAX_REPLICATIONS_PER_TASK, _MAX_ROWS_PER_TASK // block.n)
        size = max(1, min(max_size, study.replications // _MIN_TASKS_PER_BLOCK))
        for start in range(0, study.replications, size):
            mask = pending_masks[index][:, :, start : start + size]
            if mask.any():
                yield timing_task._replace(start=start, pending_mask=mask.copy(), is_timing=False)
        if untimed_masks[index].any():
            yield timing_task


def dispatch_tasks(plan: Plan, tasks: Iterator[Task]) -> Generator[TaskResult]:
    """Yield the results of `tasks` as they finish. Raise BackendError if a worker dies."""
    study = plan.study
    unfinished: dict[tuple[int, int, bool], Task] = {}
    tracked = (unfinished.setdefault((t.block_index, t.start, t.is_timing), t) for t in tasks)
    isolated = plan.isolated or bool(study.time_limit)
    try:
        with start_workers(study.n_jobs, study.backend, isolated) as run_tasks:
            results = run_tasks(tracked)
            # Import pandas and matplotlib while the workers are busy, not serially afterwards.
            importlib.import_module("kernstop.study.results.summary")
            if study.out:
                warm_up_matplotlib()
            for result in results:
                del unfinished[result.block_index, result.start, result.is_timing]
                yield result
    except WorkerDiedError as error:
        raise BackendError(_diagnose_worker_crash(plan, list(unfinished.values()))) from error


def _diagnose_worker_crash(plan: Plan, tasks: list[Task]) -> str:
    """Rerun `tasks` for one method at a time in a local subprocess, and describe the crash."""
    study = plan.study
    crashed_methods = []
    for index, name in enumerate(study.method):
        mask = (np.arange(len(study.method)) == index)[:, None, None]
        try:
            with start_workers(1, None, isolated=True) as run_tasks:
                list(run_tasks([t._replace(pending_mask=t.pending_mask & mask) for t in tasks]))
        except WorkerDiedError:
            crashed_methods.append(name)
    causes = "lack of memory or a crash"
    if study.time_limit:
        causes = f"exceeding time_limit={study.time_limit:g} seconds, {causes}"
    if not crashed_methods:
        return f"a worker died, from {causes}; no method reproduced that when run alone"
    return f"a worker died in method {', '.join(crashed_methods)}, from {causes}"
