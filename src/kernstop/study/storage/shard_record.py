"""shard.json, which marks a directory as one shard of a run and records what merging needs."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from kernstop.inference.arrays import Array
from kernstop.study.config.fingerprint import compute_digest, get_software_versions
from kernstop.study.errors import OutputError
from kernstop.study.storage.store import DiskStore, Extras

SHARD_FILE = "shard.json"
SHARD_FORMAT = 1

type ShardRecord = dict[str, Any]


class Shard(NamedTuple):
    """Shard `number` of `total`, counted from 1."""

    number: int
    total: int

    @classmethod
    def from_text(cls, text: str) -> Shard:
        return cls(*map(int, text.split("/")))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def select_replications(self, replication_count: int) -> range:
        """Return the shard's consecutive replications. Two shards' counts differ by at most 1."""
        start, stop = (replication_count * i // self.total for i in (self.number - 1, self.number))
        return range(start, stop)


def write_shard_record(store: DiskStore, shard: Shard, **content: Any) -> None:
    """Write shard.json into the output directory of `store`, whose lock the caller holds."""
    record = {"shard": str(shard), "software": get_software_versions(), **content}
    document = {"format": SHARD_FORMAT, "checksum": compute_digest(record), **record}
    store.write_file(store.output_directory / SHARD_FILE, json.dumps(document).encode())


def read_shard_record(directory: Path) -> ShardRecord:
    """Return the content of `directory`/shard.json, or raise an OutputError that says why not."""
    if not directory.is_dir():
        raise OutputError(f"{directory} is not a directory")
    try:
        record: ShardRecord = dict(json.loads((directory / SHARD_FILE).read_bytes()))
        version = record.pop("format")
    except FileNotFoundError:
        raise OutputError(f"{directory} is not a shard: it has no {SHARD_FILE}") from None
    except ValueError, TypeError, KeyError:
        raise OutputError(f"{directory} is damaged: {SHARD_FILE} cannot be parsed") from None
    if version != SHARD_FORMAT:
        raise OutputError(
            f"{directory} is from another software version: "
            f"the format of {SHARD_FILE} must be {SHARD_FORMAT}; got {version!r}"
        )
    if record.pop("checksum", None) != compute_digest(record):
        raise OutputError(f"{directory} is damaged: {SHARD_FILE} does not match its checksum")
    return record


def compute_block_checksum(values: Array, extras: Extras) -> str:
    """Return the SHA-256 of a shard's results for one block."""
    digest = hashlib.sha256(values.astype("<f8").tobytes())
    for name in sorted(extras):
        digest.update(name.encode() + extras[name].astype("<f8").tobytes())
    return digest.hexdigest()
