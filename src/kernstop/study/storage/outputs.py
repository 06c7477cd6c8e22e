"""Publishes tables and figures into an output directory without losing existing files.

The manifest, tables.json in the store, records the cells that the published tables cover and
each file's size and modification time.
"""

import filecmp
import hashlib
import itertools
import json
from pathlib import Path
from typing import Any

from kernstop.study.errors import OutputError
from kernstop.study.storage.blocks import Plan
from kernstop.study.storage.shard_record import SHARD_FILE
from kernstop.study.storage.store import DiskStore

TABLE_NAMES = ("summary", "differences", "timing", "failures")
# The files that `load` requires. Runs of earlier releases have no provenance.json.
REQUIRED_FILES = (*(f"{name}.csv" for name in TABLE_NAMES), "replications.csv", "config.yaml")
REPORT_FILES = ("table.md", "table.tex", "figure.png", "figure.pdf", "report.html")
SWEEP_FILE = "sweep.json"
OUTPUT_FILES = (*REQUIRED_FILES, "provenance.json", *REPORT_FILES)

type Manifest = dict[str, Any]


class FileReference:
    """A reference to a file's current content, for reading it later."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.signature = _get_signature(path)
        self.checksum = _compute_checksum(path)

    def resolve_path(self) -> Path:
        """Return the path that has the content now, which may be in the archive."""
        for file in (self.path, *self.path.parent.glob(f"earlier/*/{self.path.name}")):
            if file.exists() and (
                _get_signature(file) == self.signature or _compute_checksum(file) == self.checksum
            ):
                return file
        raise OutputError(f"{self.path} has changed since these results were made; load it again")


def get_manifest_path(store: DiskStore) -> Path:
    return store.root / "tables.json"


def build_manifest(plan: Plan) -> Manifest:
    """Describe the contents of the tables of `plan`."""
    study = plan.study
    cells = [f"{b.data_key}:{key}" for b in plan.blocks for key in b.build_cell_keys(study.c)]
    levels = [study.level, study.strict_level]
    return {"cells": cells, "replications": study.replications, "levels": levels}


def extends_published_run(manifest: Manifest, store: DiskStore) -> bool:
    """Return whether `manifest` covers all published results, and their files are unmodified."""
    try:
        published = json.loads(get_manifest_path(store).read_bytes())
    except FileNotFoundError, ValueError:
        return False
    files = list_output_files(store.output_directory)
    return (
        set(published["cells"]) <= set(manifest["cells"])
        and published["replications"] <= manifest["replications"]
        and published["levels"] == manifest["levels"]
        and all(published["files"].get(file.name) == _get_signature(file) for file in files)
    )


def reject_shard_directory(output_directory: Path) -> None:
    """Raise OutputError if `output_directory` is a shard's, which must never hold tables."""
    if (output_directory / SHARD_FILE).exists():
        raise OutputError(
            f"{output_directory} holds a shard, and cannot also hold a whole run; "
            "choose another out"
        )


def reject_foreign_files(output_directory: Path, run_markers: list[Path]) -> None:
    """Raise OutputError if output file names are in use and any of `run_markers` is missing."""
    reject_shard_directory(output_directory)
    files = list_output_files(output_directory)
    if files and not all(marker.exists() for marker in run_markers):
        raise OutputError(
            f"{files[0]} was not written by a run in that directory, and would be replaced; "
            "choose another out, or move the file"
        )


def publish_files(
    staging_directory: Path,
    store: DiskStore,
    manifest: Manifest | None = None,
    overwrite: bool = False,
) -> Path | None:
    """Move the staged files into the output directory of `store`.

    If any existing output file differs from the staged one, all are first moved to
    earlier/<number>, unless `overwrite` is true. Return that archive directory, or None.
    `manifest`, if given, is saved with the files' signatures and requires the store's lock.
    """
    output_directory = store.output_directory
    existing_names = [file.name for file in list_output_files(output_directory)]
    unchanged_names, _, _ = filecmp.cmpfiles(
        output_directory, staging_directory, existing_names, shallow=False
    )
    archive_directory = None
    if unchanged_names != existing_names and not overwrite:
        archive_directory = _archive_files(output_directory)
        unchanged_names = []
    # Unchanged files are kept, so that their signatures still match the manifest.
    files = [
        output_directory / file.name if file.name in unchanged_names else file
        for file in list_output_files(staging_directory)
    ]
    if manifest is not None:
        manifest = manifest | {"files": {file.name: _get_signature(file) for file in files}}
        store.write_file(get_manifest_path(store), json.dumps(manifest).encode())
    for file in files:
        file.replace(output_directory / file.name)
    return archive_directory


def list_output_files(directory: Path) -> list[Path]:
    """Return the existing files in `directory` that a run or a sweep would publish."""
    files = [directory / name for name in (*OUTPUT_FILES, SWEEP_FILE)]
    return [file for file in files if file.exists()]


def _archive_files(output_directory: Path) -> Path:
    candidates = (output_directory / "earlier" / str(number) for number in itertools.count(1))
    archive_directory = next(directory for directory in candidates if not directory.exists())
    archive_directory.mkdir(parents=True)
    for file in list_output_files(output_directory):
        file.rename(archive_directory / file.name)
    return archive_directory


def _compute_checksum(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _get_signature(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
