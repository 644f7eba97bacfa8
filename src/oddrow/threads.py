"""Spreading array work over the cores."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import islice, repeat

from threadpoolctl import LibController, ThreadpoolController

_ARENA_MAX = -8  # a setting of glibc's mallopt

_lock = threading.Lock()
_usual_threads: list[int] = []
_users = 0
_thread = threading.local()


def cores() -> int:
    return os.process_cpu_count() or 1


@cache
def _blas_libraries() -> list[LibController]:
    """Set one by one, as the controller's own `limit` takes a tenth of the time of scoring a row."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: its own threads would fight ours and make results depend on the cores.

    The limit is process-wide, so it is counted and lifted by the last thread to leave.
    """
    global _users
    with _lock:
        if _users == 0:
            _usual_threads[:] = [library.num_threads for library in _blas_libraries()]
            for library in _blas_libraries():
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                for library, threads in zip(_blas_libraries(), _usual_threads, strict=True):
                    library.set_num_threads(threads)


def pipelined[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Results in order, with at most `workers` + 1 items in memory."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_thread, "is_worker", True))
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before is in use."""
    for made in pipelined(lambda _: list(islice(items, 1)), repeat(None), workers=1):
        if not made:
            return
        yield made[0]


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on all cores. Inside a worker the cores are already busy, so it runs in place."""
    with serial_blas():
        if len(items) < 2 or getattr(_thread, "is_worker", False):
            return [function(item) for item in items]
        return list(pipelined(function, items, cores()))


def share_freed_memory() -> None:
    """For a program that goes on. glibc would keep what each thread frees for that thread, which adds up."""
    _call_glibc("mallopt", _ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Between large pieces of work. glibc would keep what they freed, which Polars has no way to use."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), name):
        getattr(library, name)(*arguments)
