"""Runs tasks in this process, in several, or on a Dask cluster. All give the same results."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from .errors import WorkerError
from .fingerprints import package_fingerprint
from .overrides import THREAD_LIMITS
from .terminal import handling, say, stop_signals

_CONNECT_SECONDS = 10

Tasks = Sequence[tuple[Any, ...]]
"""The arguments of each call."""
Finished = Iterator[tuple[int, Any]]
Runner = Callable[[Callable[..., Any], Tasks], Finished]
"""Calls a function for each task. Yields the task's index and the result, as each finishes."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def open_runner(jobs: int, scheduler: str | None) -> Iterator[Runner]:
    """Leaving the context abandons whatever is still running."""
    if scheduler is not None:
        with _connect(scheduler) as client:
            _check_installations(client)
            yield partial(_run_on_cluster, client)
    elif jobs == 1:
        yield _run_here
    else:
        others = set(multiprocessing.active_children())
        # Forking would copy the state of BLAS and of the caller's threads.
        context = multiprocessing.get_context("spawn")
        # The pool starts a helper that tidies up after it, and so must outlive a closed terminal.
        with handling(stop_signals(), signal.SIG_IGN):
            pool = ProcessPoolExecutor(jobs, context, initializer=_end_with_parent)
        with pool:
            try:
                yield partial(_run_in_pool, pool)
            finally:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()


def _run_here(function: Callable[..., Any], tasks: Tasks) -> Finished:
    return enumerate(function(*task) for task in tasks)


def _run_in_pool(pool: ProcessPoolExecutor, function: Callable[..., Any], tasks: Tasks) -> Finished:
    try:
        with _starting_workers():
            futures = {pool.submit(function, *task): index for index, task in enumerate(tasks)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise WorkerError("a worker process died; if memory ran out, lower --jobs") from None


@contextmanager
def _starting_workers() -> Iterator[None]:
    """Sets what the workers inherit, and then puts it back."""
    with ExitStack() as undo:
        # The terminal signals every process, but only this one should act on Ctrl-C.
        undo.enter_context(handling([signal.SIGINT], signal.SIG_IGN))
        # Or each worker would run the user's script again. What it defines travels by value.
        undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
        sys.modules["__main__"] = ModuleType("__main__")
        for name in THREAD_LIMITS.keys() - os.environ.keys():
            undo.callback(os.environ.pop, name)
            os.environ[name] = THREAD_LIMITS[name]
        yield


def _end_with_parent() -> None:
    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise WorkerError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        # A client that fails on the form of its address takes long to close.
        get_address_host_port(address)
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"cannot reach a Dask scheduler at {address} ({error}); "
            "give the address that `dask scheduler` prints"
        ) from None


def _check_installations(client: Any) -> None:
    """A worker that cannot import a task dies of it, and the experiment would wait for ever."""
    answers = client.run(package_fingerprint, on_error="return")
    try:
        answers["the scheduler"] = client.run_on_scheduler(package_fingerprint)
    except ImportError as error:
        answers["the scheduler"] = error
    wrong = [name for name, answer in answers.items() if answer != package_fingerprint()]
    if wrong:
        raise WorkerError(
            f"phd_sensor_control is missing, or differs from the one here, on {', '.join(wrong)}; "
            "install the same version there and restart Dask"
        )


def _run_on_cluster(client: Any, function: Callable[..., Any], tasks: Tasks) -> Finished:
    import distributed

    if not tasks:
        return
    if not client.nthreads():
        say("The scheduler has no workers yet; waiting for one.")
    futures = client.map(function, *zip(*tasks, strict=True), pure=False)
    index_of = {future.key: index for index, future in enumerate(futures)}
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield index_of[future.key], future.result()
            future.release()
    except (CancelledError, OSError, distributed.KilledWorker) as error:
        raise WorkerError(
            f"the Dask cluster stopped; the finished runs are kept. Dask says: {error}"
        ) from None
