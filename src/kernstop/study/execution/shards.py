"""The result of one shard of a run, and the checks on its settings and its output directory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernstop.study.config.settings import Study
from kernstop.study.errors import ConfigError, OutputError
from kernstop.study.storage.blocks import Plan
from kernstop.study.storage.outputs import list_output_files
from kernstop.study.storage.shard_record import Shard, read_shard_record, write_shard_record
from kernstop.study.storage.store import DiskStore


@dataclass(frozen=True, repr=False)
class ShardResult:
    """What one shard computed. It has no tables: `kernstop merge` builds them from all shards."""

    shard: str  # "i/k"
    out: Path
    replications: range
    simulated: int  # the tests that this call computed
    reused: int  # the tests that it found in the store
    failure_rows: list[tuple[str, int, str, str]]  # method, count, message and replay command

    @property
    def failure_count(self) -> int:
        return sum(count for _, count, _, _ in self.failure_rows)

    def __repr__(self) -> str:
        share = "no replications, as there are more shards than replications"
        if self.replications:
            share = f"replications {self.replications[0]:,} to {self.replications[-1]:,}"
        lines = [
            f"Shard {self.shard} is finished in {self.out}: {share}.",
            f"Simulated {self.simulated:,} tests and found {self.reused:,} in the store.",
        ]
        for method, count, message, replay in self.failure_rows:
            lines.append(f"{method} failed on {count:,} tests with {message}")
            lines.append(f"  replay one with: {replay}")
        lines.append("Join all shards with: kernstop merge DIRECTORY... --out DIRECTORY")
        return "\n".join(lines)


def validate_shard(study: Study) -> Shard:
    """Return the shard of `study`, or raise ConfigError if it has no `out`."""
    if not study.out:
        raise ConfigError(f"out must be a directory with shard={study.shard}; got {study.out!r}")
    return Shard.from_text(str(study.shard))


def check_shard_directory(directory: Path, shard: Shard) -> None:
    """Raise OutputError if `directory` holds a run's tables, or a shard with another number."""
    files = list_output_files(directory)
    if files:
        raise OutputError(
            f"{directory} holds {files[0].name}, which shard {shard} would not update; "
            "give each shard its own out"
        )
    existing = shard
    with suppress(OutputError):  # An absent or damaged record is rewritten.
        existing = Shard.from_text(read_shard_record(directory)["shard"])
    if existing.number != shard.number:
        raise OutputError(
            f"{directory} holds shard {existing}, which shard {shard} would replace; "
            "give each shard its own out"
        )


def record_sharded_sweep(
    runs: Sequence[tuple[dict[str, str], Plan]], output_directory: Path, x_axis: str | None
) -> None:
    """Mark a sweep's top directory as a shard. `runs` has each run's swept values and plan."""
    if len({plan.study.shard for _, plan in runs}) > 1:
        texts = ",".join(dict.fromkeys(str(plan.study.shard) for _, plan in runs))
        raise ConfigError(f"shard must have one value in a sweep; got {texts}")
    (shard,) = {validate_shard(plan.study) for _, plan in runs}
    entries = [{"directory": Path(str(p.study.out)).name, "values": values} for values, p in runs]
    check_shard_directory(output_directory, shard)
    store = DiskStore(output_directory)
    with store.acquire_lock():
        write_shard_record(store, shard, sweep={"runs": entries, "x_axis": x_axis})
