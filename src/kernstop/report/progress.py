"""Progress on standard error: a bar on a terminal, and periodic plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

lazy from tqdm import tqdm

LOG_INTERVAL_SECONDS = 60.0


@contextmanager
def track_progress(total: int, unit: str, delay: float = 0) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the count of finished items, out of `total`.

    `unit` is the items' plural name. A bar appears after `delay` seconds.
    """
    if sys.stderr is not None and sys.stderr.isatty():
        with tqdm(
            total=total, unit=f" {unit}", unit_scale=True, leave=False, mininterval=0.5, delay=delay
        ) as bar:
            yield bar.update
        return
    start_time = last_log_time = time.monotonic()
    finished_count = 0

    def log_progress(count: int) -> None:
        nonlocal finished_count, last_log_time
        finished_count += count
        now = time.monotonic()
        if now - last_log_time >= LOG_INTERVAL_SECONDS and sys.stderr is not None:
            last_log_time = now
            elapsed = timedelta(seconds=round(now - start_time))
            line = f"kernstop: {finished_count:,} of {total:,} {unit} in {elapsed}"
            print(line, file=sys.stderr, flush=True)

    yield log_progress
