"""Run blocks of NumPy work on threads, within the user's own thread limits."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Generic, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from gaussfold.core.array.backend import Array, on_host

T = TypeVar("T")
R = TypeVar("R")

# NumPy copies broadcast operands into a buffer when rows are shorter than it, which doubles the
# cost of subtracting a mean. The setting ends with the errstate block.
_BUFFER = 2048
THREADED_SIZE = 200  # a square matrix of this size is worth threads

# Freeing one large block tells glibc to reuse, and not unmap, temporary arrays up to that size.
# Its pages are never touched, so it costs nothing.
np.empty(30 * 2**20, np.uint8)

# One pool at a time: nested and concurrent callers run in their own thread, so that cores are not
# oversubscribed and the BLAS limit is always restored to the user's value.
_pool_in_use = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process, as threads do not survive a fork. A new thread is slow to get a core."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="gaussfold")


def thread_count(like: Array) -> int:
    """As many as the user lets BLAS have. Other array libraries do their own threading."""
    if not on_host(like):
        return 1
    return min((int(library.num_threads) for library in _blas().lib_controllers), default=1)


@contextmanager
def sole_use_of_cores() -> Iterator[bool]:
    """Hold BLAS to one thread, unless another caller already does. Yields whether we do."""
    if not _pool_in_use.acquire(blocking=False):
        yield False
        return
    try:
        with _blas().limit(limits=1):
            yield True
    finally:
        _pool_in_use.release()


def unthreaded(like: Array) -> AbstractContextManager[object]:
    """For p × p algebra that is large enough to wake BLAS's threads, but too small to gain.

    Once woken they spin for tens of milliseconds, on the cores that the next blocks need.
    """
    awkward = on_host(like) and 48 < like.shape[-1] < THREADED_SIZE
    return sole_use_of_cores() if awkward else nullcontext()


def each_block(
    work: Callable[[T], R],
    blocks: Sequence[T],
    like: Array,
    collect: Callable[[R], object] = lambda _: None,
    nested: bool = False,
) -> None:
    """Call `work` on each block, and `collect` on the results in the blocks' order.

    With `nested`, `work` can use threads itself, and is left to when blocks are few.
    """

    def quietly(block: T) -> R:
        # Overflow and NaN are found from the results, and reported with the row's number.
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER)
            return work(block)

    threads = thread_count(like) if len(blocks) > 1 else 1
    pooled = threads > 1 and not (nested and len(blocks) < 2 * threads)
    with sole_use_of_cores() if pooled else nullcontext(False) as granted:
        if granted:
            _Crew(quietly, blocks, collect).run(min(threads, len(blocks)))
        else:
            for block in blocks:
                collect(quietly(block))


def map_blocks(
    work: Callable[[T], R], blocks: Sequence[T], like: Array, nested: bool = False
) -> list[R]:
    results: list[R] = []
    each_block(work, blocks, like, results.append, nested)
    return results


class _Crew(Generic[T, R]):
    """Threads that take blocks in turn, and collect the results in order as they go.

    The caller's thread is one of them. Handing each block out and back through a queue would cost
    as much, in contention for the interpreter, as the second thread gains.
    """

    def __init__(
        self, work: Callable[[T], R], blocks: Sequence[T], collect: Callable[[R], object]
    ) -> None:
        self.work, self.collect, self.tickets = work, collect, enumerate(blocks)
        self.turn = threading.Condition()
        self.waiting: dict[int, R] = {}
        self.collected = 0
        self.errors: dict[int, BaseException] = {}

    def run(self, threads: int) -> None:
        helpers = [_pool(os.getpid()).submit(self._serve, threads) for _ in range(threads - 1)]
        self._serve(threads)
        wait(helpers)
        if self.errors:
            raise self.errors[min(self.errors)]

    def _serve(self, most_waiting: int) -> None:
        number = 0
        try:
            while True:
                with self.turn:
                    self.turn.wait_for(lambda: self.errors or len(self.waiting) <= most_waiting)
                    if self.errors or (ticket := next(self.tickets, None)) is None:
                        return
                number, block = ticket
                result = self.work(block)
                with self.turn:
                    self.waiting[number] = result
                    while self.collected in self.waiting:
                        self.collect(self.waiting.pop(self.collected))
                        self.collected += 1
                    self.turn.notify_all()
        except BaseException as error:  # raised again by `run`, after the others have stopped
            with self.turn:
                self.errors[number] = error
                self.turn.notify_all()
