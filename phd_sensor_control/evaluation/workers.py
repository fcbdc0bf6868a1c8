"""Runs trials in this process, in several, or on a Dask cluster. All give the same results."""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from ..config import config_from_flat
from ..errors import WorkerError
from .trial import Trial, code_fingerprint, run_trial

_CONNECT_SECONDS = 10


class Task(NamedTuple):
    name: str
    settings: str
    """Flat settings as JSON, which any transport passes untouched."""
    seed: int


Finished = Iterator[tuple[int, Trial]]
Runner = Callable[[Sequence[Task]], Finished]
"""Yields each task's index and result, in the order in which they finish."""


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
        with ProcessPoolExecutor(jobs, context, initializer=_end_with_parent) as pool:
            try:
                yield partial(_run_in_pool, pool)
            finally:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()


def _run_task(name: str, settings: str, seed: int, code: str) -> Trial:
    if code != code_fingerprint():
        raise WorkerError("a worker's copy of phd_sensor_control differs from the one started here")
    try:
        return run_trial(config_from_flat(json.loads(settings)), seed)
    except Exception as error:
        raise RuntimeError(f"the run of {name} with seed {seed} failed") from error


def _run_here(tasks: Sequence[Task]) -> Finished:
    for index, task in enumerate(tasks):
        yield index, _run_task(*task, code_fingerprint())


def _run_in_pool(pool: ProcessPoolExecutor, tasks: Sequence[Task]) -> Finished:
    try:
        with _children_ignore_ctrl_c():
            futures = {
                pool.submit(_run_task, *task, code_fingerprint()): index
                for index, task in enumerate(tasks)
            }
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise WorkerError("a worker process died; if memory ran out, lower --jobs") from None


@contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """The terminal signals every process, but only this one should act. Children inherit this."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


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
    answers = client.run(code_fingerprint, on_error="return")
    try:
        answers["the scheduler"] = client.run_on_scheduler(code_fingerprint)
    except ImportError as error:
        answers["the scheduler"] = error
    wrong = [name for name, answer in answers.items() if answer != code_fingerprint()]
    if wrong:
        raise WorkerError(
            f"phd_sensor_control is missing, or differs from the one here, on {', '.join(wrong)}; "
            "install the same version there and restart Dask"
        )


def _run_on_cluster(client: Any, tasks: Sequence[Task]) -> Finished:
    import distributed

    if not tasks:
        return
    if not client.nthreads():
        print("The scheduler has no workers yet; waiting for one.", file=sys.stderr)
    futures = client.map(_run_task, *zip(*tasks, strict=True), code=code_fingerprint(), pure=False)
    index_of = {future.key: index for index, future in enumerate(futures)}
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield index_of[future.key], future.result()
            future.release()
    except (CancelledError, OSError, distributed.KilledWorker) as error:
        raise WorkerError(
            f"the Dask cluster stopped; the finished runs are kept. Dask says: {error}"
        ) from None
