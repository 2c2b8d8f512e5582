"""Run blocks of NumPy work on threads, within the user's own thread limits."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from gaussfold.core.backend import Array, namespace

T = TypeVar("T")
R = TypeVar("R")

# NumPy copies broadcast operands into a buffer when rows are shorter than it, which doubles the
# cost of subtracting a mean. The setting ends with the errstate block.
_BUFFER = 64

# One pool at a time: nested and concurrent callers run in their own thread, so that cores are not
# oversubscribed and the BLAS limit is always restored to the user's value.
_pool_in_use = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _thread_count() -> int:
    return min((int(library.num_threads) for library in _blas().lib_controllers), default=1)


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

    # Freeing one large block tells glibc to keep, and not unmap, the blocks' temporary arrays.
    if len(blocks) > 1:
        np.empty(30 * 2**20, np.uint8)

    def quietly(block: T) -> R:
        # Overflow and NaN are found from the results, and reported with the row's number.
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER)
            return work(block)

    threads = _thread_count() if len(blocks) > 1 and namespace(like) is np else 1
    pooled = threads > 1 and not (nested and len(blocks) < 2 * threads)
    if not (pooled and _pool_in_use.acquire(blocking=False)):
        for block in blocks:
            collect(quietly(block))
        return
    try:
        with _blas().limit(limits=1), ThreadPoolExecutor(min(threads, len(blocks))) as pool:
            for result in _in_order(pool, quietly, blocks, ahead=2 * threads):
                collect(result)
    finally:
        _pool_in_use.release()


def map_blocks(
    work: Callable[[T], R], blocks: Sequence[T], like: Array, nested: bool = False
) -> list[R]:
    results: list[R] = []
    each_block(work, blocks, like, results.append, nested)
    return results


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[T], R], blocks: Sequence[T], ahead: int
) -> Iterator[R]:
    """Like pool.map, but holding only a few results at a time."""
    pending: deque[Future[R]] = deque()
    for block in blocks:
        pending.append(pool.submit(work, block))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
