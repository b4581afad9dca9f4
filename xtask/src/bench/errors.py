"""The peer's side of `cargo xtask bench errors`: pocketpaw's own error store."""

import itertools
import json
import sys
import time
from pathlib import Path

from pocketpaw.health.store import ErrorStore


def append(store: ErrorStore, count: int, samples: list[list[str]]) -> float:
    """Records errors, and returns how many a second."""
    start = time.perf_counter()
    for n, (source, message, traceback) in zip(range(count), itertools.cycle(samples)):
        store.record(f"Job {n}: {message}", source, traceback=traceback, context={"job": n})
    return count / (time.perf_counter() - start)


def tail(store: ErrorStore, count: int) -> float:
    """Reads the newest twenty, and returns the milliseconds that one read takes."""
    start = time.perf_counter()
    for _ in range(count):
        assert len(store.get_recent(limit=20)) == 20
    return (time.perf_counter() - start) * 1e3 / count


def main(job: str, path: str, count: str, samples: str) -> None:
    """Does one job and prints its figure."""
    store = ErrorStore(Path(path))
    if job == "append":
        print(append(store, int(count), json.loads(samples)))
    else:
        print(tail(store, int(count)))


if __name__ == "__main__":
    main(*sys.argv[1:])
