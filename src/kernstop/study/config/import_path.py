"""Puts the directories of the user's modules on `sys.path`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def extend_import_path(config_dir: Path | None) -> Iterator[None]:
    """Make the modules in the working directory and in `config_dir` importable."""
    directories = [Path.cwd(), config_dir.resolve()] if config_dir else [Path.cwd()]
    new_entries = [entry for entry in map(str, directories) if entry not in sys.path]
    sys.path[:0] = new_entries
    try:
        yield
    finally:
        for entry in new_entries:
            sys.path.remove(entry)
