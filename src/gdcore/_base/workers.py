"""Cutting rows into blocks, and working through the blocks on several threads.

The cut depends on the data's shape alone and results are combined in row order, so the number of
threads changes no bit. Threads live for one public call, which keeps `fork` safe.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import iadd
from threading import Lock
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

from gdcore._base.arrays import Floats
from gdcore._base.cpus import available_threads
from gdcore._base.progress import HIDDEN, Progress, shown_if
from gdcore._base.settings import Settings
from gdcore._base.tuning import SECONDS_PER_BLOCK, SECONDS_PER_SHARED_VALUE

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
Work: TypeAlias = Callable[[int, int], T]  # computes a result from the rows start to stop
Share: TypeAlias = Callable[[Work[Floats], int, int], Floats]  # the type of `Workers.share`


def cut(n_rows: int, most_rows: int, row_cost: float, block_cost: float = 0) -> range:
    """Return the first row of each block. Costs are rough seconds, on one core.

    More blocks balance the load better and fewer have less overhead, hence the square root. Their
    number is a power of two, which divides evenly among the usual numbers of cores.
    """
    if n_rows <= most_rows and n_rows * row_cost < SECONDS_PER_BLOCK:
        return range(0, n_rows, n_rows)
    balanced = int(math.sqrt(n_rows * row_cost / (SECONDS_PER_BLOCK + block_cost)))
    n_blocks = 1 << max(balanced.bit_length() - 1, 0)
    while n_blocks * most_rows < n_rows:
        n_blocks *= 2
    return range(0, n_rows, -(-n_rows // n_blocks))


class Cancelled(Exception):
    """Ends a pool thread's block once its result is no longer wanted."""


class Workers:
    """The calling thread and a thread pool, which starts when there is first work to share."""

    def __init__(self, n_threads: int | None, progress: Progress = HIDDEN) -> None:
        self.n_threads, self.progress = n_threads, progress
        self._pool: ThreadPoolExecutor | None = None
        self._closed = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.n_threads, shown_if(settings.progress))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self.progress.close()
        if self._pool is not None:
            self._pool.shutdown()

    @property
    def count(self) -> int:
        """How many threads there may be. Asking the system takes time, so it waits until now."""
        self.n_threads = self.n_threads or available_threads()
        return self.n_threads

    def checkpoint(self) -> None:
        """Let a long kernel be stopped. On the main thread, running any Python delivers Ctrl-C."""
        if self._closed:
            raise Cancelled

    def reduce(
        self, work: Work[T], starts: range, combine: Callable[[T, T], T], stage: str = ""
    ) -> T:
        """Return the left fold of work(start, stop) over the blocks, which run in parallel.

        If the `stage` says what they count, it is shown as progress.
        """
        if len(starts) > 1:
            return self._reduce_blocks(work, starts, combine, stage)
        result = work(0, starts.stop)
        if stage and self.progress.is_wanted:
            self.progress.reach(stage, starts.stop, starts.stop)
        return result

    def share(self, work: Work[Floats], n_items: int, n_values: int) -> Floats:
        """Sum work(first, last) over ranges of items. `n_values` is how many they read in all."""
        item_cost = SECONDS_PER_SHARED_VALUE * n_values / n_items
        return self.reduce(work, cut(n_items, n_items, item_cost), iadd)

    def run(self, jobs: Sequence[Callable[[], None]], in_parallel: bool) -> None:
        def run_some(first: int, last: int) -> None:
            for job in jobs[first:last]:
                job()

        self.reduce(run_some, range(0, len(jobs), 1 if in_parallel else len(jobs)), lambda *_: None)

    def _reduce_blocks(
        self, work: Work[T], starts: range, combine: Callable[[T, T], T], stage: str
    ) -> T:
        """Hand out blocks in order, and combine each result as soon as those before it are in.

        `Executor.map` does the same, but it leaves the calling thread asleep between blocks. That
        made large passes 7% slower, and short ones 30%.
        """
        edges, unclaimed = [*starts, starts.stop], iter(range(len(starts)))
        claiming, combining = Lock(), Lock()
        results: dict[int, T] = {}  # entry 0 is the total of the blocks combined so far
        failures: dict[int, ValueError] = {}
        n_combined, progress = 1, self.progress if stage else HIDDEN

        def drain() -> None:
            nonlocal n_combined
            while not failures:
                self.checkpoint()
                with claiming:
                    if (index := next(unclaimed, None)) is None:
                        return
                try:
                    results[index] = work(edges[index], edges[index + 1])
                    with combining:
                        while 0 in results and n_combined in results:
                            results[0] = combine(results[0], results.pop(n_combined))
                            n_combined += 1
                            progress.reach(stage, edges[n_combined], starts.stop)
                except ValueError as failure:
                    failures[index] = failure

        self._run_on_threads(drain, len(starts))
        if failures:  # the first bad row is reported, whichever thread was quickest
            raise failures[min(failures)]
        return results.pop(0)

    def _run_on_threads(self, task: Callable[[], None], most_threads: int) -> None:
        """Run the task here, and on each pool thread that is free before it has finished here."""
        from concurrent.futures import ThreadPoolExecutor, wait  # here for start-up time

        n_others = min(self.count, most_threads) - 1
        if n_others and self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1, "gdcore")
        futures = [self._pool.submit(task) for _ in range(n_others) if self._pool]
        task()
        started = [future for future in futures if not future.cancel()]
        while wait(started, timeout=0.05).not_done:  # Windows cannot interrupt an endless wait
            pass
        for future in started:
            future.result()
