"""Array types and utilities. A response is a row, so the last axis runs over observations."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

# The limit on rows × columns of x, a dense y, the null design and a joint kernel's factor.
MAX_ELEMENTS = 10**8

# Maps a label to a new generator, so that the draws of one stream do not affect another.
type Streams = Callable[[str], np.random.Generator]


@functools.cache
def raise_mmap_threshold() -> None:
    """Raise glibc's dynamic mmap threshold, by allocating and freeing one 16 MiB array.

    Otherwise each temporary array is returned to the system, and a small test takes 50% longer.
    """
    np.empty(2**21)


def make_streams(*entropy: int) -> Streams:
    """Return independent random streams, each seeded by `entropy` and its label."""
    return lambda label: np.random.default_rng([int.from_bytes(label.encode()), *entropy])


def split_into_blocks(count: int, item_size: int, max_elements: int = 2**18) -> Iterator[slice]:
    """Split `count` items of `item_size` elements into slices of about `max_elements` elements."""
    step = max(1, max_elements // max(1, item_size))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def make_consecutive_slices(widths: Iterable[int]) -> list[slice]:
    """Return adjacent slices of the given `widths`, starting at 0."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]


def to_dense(rows: Any) -> Array:
    """Return an array or a SciPy sparse matrix as an array."""
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def is_two_valued(rows: Array) -> Array:
    """Return whether each row of `rows` (m, n) has at most two distinct values."""
    # Shortcut: a continuous variable has a third value among its first few.
    if rows.shape[1] > 4096 and not is_two_valued(rows[:, :64]).any():
        return np.zeros(len(rows), bool)
    return ((rows == rows.min(axis=1)[:, None]) | (rows == rows.max(axis=1)[:, None])).all(axis=1)


def is_constant_within(values: Array, groups: Array) -> bool:
    """Return whether `values` (n,) is constant within each of the integer-labelled `groups`."""
    group_values = np.empty(groups.max() + 1)
    group_values[groups] = values
    return bool((group_values[groups] == values).all())


def group_indices[Key: Hashable](keys: Iterable[Key]) -> Iterator[tuple[Key, Array]]:
    """Yield each distinct key with its indices in `keys`, in order of first occurrence."""
    indices_by_key: dict[Key, list[int]] = {}
    for index, key in enumerate(keys):
        indices_by_key.setdefault(key, []).append(index)
    return ((key, np.array(indices)) for key, indices in indices_by_key.items())


def make_read_only(values: Array) -> Array:
    """Return a view of `values` that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view
