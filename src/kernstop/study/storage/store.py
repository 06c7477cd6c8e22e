"""The cache of finished replications, under `out`/store.

Format 1 is `v1/<data key>/<start>-<digest>.npz`, with the arrays `keys` (one string per cell),
`start` (the first replication) and `values` (cells × replications × `FIELDS`, NaN where missing).
A chunk may add `extra_names` and `extras` (names × cells × replications).
The keys are digests of all inputs to a result, so a stale chunk is never matched.
"""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from filelock import FileLock, Timeout

from kernstop.inference.arrays import Array
from kernstop.study.errors import OutputError

FORMAT_VERSION = 1
FIELDS = ("pvalue", "statistic", "steps", "df", "at_limit")
# An extra of a method that receives the true signal: its p-value on y at c = 0, given that signal.
NULL_PVALUE = "null_pvalue"

# Per-test numbers other than `FIELDS`, by name.
type Extras = dict[str, Array]


class Chunk(NamedTuple):
    """Consecutive replications of some cells. A cell is one method at one signal strength."""

    keys: list[str]
    start: int
    values: Array  # (cells, replications, FIELDS)
    extras: Extras  # each (cells, replications)


class Store:
    """Chunks in memory, for a run with no output directory. `DiskStore` persists them."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[Chunk]] = defaultdict(list)

    def save_chunk(self, data_key: str, chunk: Chunk) -> None:
        self._chunks[data_key].append(chunk)

    def read_chunks(self, data_key: str) -> Iterable[Chunk]:
        return self._chunks[data_key]

    def load_cells(
        self, data_key: str, keys: list[str], replications: int, start: int = 0
    ) -> tuple[Array, Extras]:
        """Return values of shape (keys, replications, FIELDS) and extras, NaN where missing.

        `start` is the first replication.
        """
        values = np.full((len(keys), replications, len(FIELDS)), np.nan)
        extras: Extras = defaultdict(lambda: np.full(values.shape[:2], np.nan))
        index_by_key = {key: index for index, key in enumerate(keys)}
        for chunk in self.read_chunks(data_key):
            low = max(chunk.start, start)
            high = min(chunk.start + chunk.values.shape[1], start + replications)
            for cell, key in enumerate(chunk.keys):
                if key not in index_by_key or low >= high:
                    continue
                source = cell, slice(low - chunk.start, high - chunk.start)
                target = index_by_key[key], slice(low - start, high - start)
                present = ~np.isnan(chunk.values[source][:, 0])
                np.copyto(values[target], chunk.values[source], where=present[:, None])
                for name, extra in chunk.extras.items():
                    np.copyto(extras[name][target], extra[source], where=present)
        return values, {name: extra for name, extra in extras.items() if not np.isnan(extra).all()}


class DiskStore(Store):
    """Chunks as .npz files in an output directory."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.root = output_directory / "store" / f"v{FORMAT_VERSION}"
        self.corrupt_files: set[Path] = set()

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock the output directory. The operating system releases it if the process dies."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.root.parent / "lock", timeout=0).acquire()
        except Timeout:
            raise OutputError(
                f"another run is using {self.output_directory}; wait for it, or choose another out"
            ) from None
        with lock:
            yield

    def write_file(self, path: Path, content: bytes) -> None:
        """Write `path` atomically. The caller must hold the lock."""
        temporary_file = self.root / "incoming.tmp"
        temporary_file.write_bytes(content)
        path.parent.mkdir(exist_ok=True)
        temporary_file.replace(path)

    def save_chunk(self, data_key: str, chunk: Chunk) -> None:
        present = ~np.isnan(chunk.values[:, :, 0])
        nonempty = present.any(axis=1)
        if not nonempty.any():
            return
        keys = np.array(chunk.keys)[nonempty]
        arrays: dict[str, Any] = {"keys": keys, "start": chunk.start}
        arrays["values"] = chunk.values[nonempty]
        if chunk.extras:
            arrays["extra_names"] = list(chunk.extras)
            arrays["extras"] = [extra[nonempty] for extra in chunk.extras.values()]
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        coverage = hashlib.sha256(keys.tobytes() + present[nonempty].tobytes()).hexdigest()[:16]
        self.write_file(self.root / data_key / f"{chunk.start}-{coverage}.npz", buffer.getvalue())

    def read_chunks(self, data_key: str) -> Iterator[Chunk]:
        for file in (self.root / data_key).glob("*.npz"):
            content = file.read_bytes()
            try:
                chunk = _parse_chunk(content)
            except Exception:  # Corruption raises many types of error. The chunk is recomputed.
                self.corrupt_files.add(file)
            else:
                yield chunk


def _parse_chunk(content: bytes) -> Chunk:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        if arrays.zip.testzip():
            raise ValueError("CRC mismatch")
        names = map(str, arrays.get("extra_names", ()))
        extras = dict(zip(names, arrays.get("extras", ()), strict=True))
        return Chunk(arrays["keys"].tolist(), int(arrays["start"]), arrays["values"], extras)
