"""Running a study's cells, in local processes or on Dask, until its plan wants no more."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.study.cell import Cell, Delivery, failed, run_cell
from miniagent.study.folder import StudyFolder
from miniagent.study.outcome import RunOutcome


class Pool(NamedTuple):
    executor: Executor
    slots: Callable[[], int]


class Serving(NamedTuple):
    settings: Json
    model: str
    endpoints: Sequence[str | None]
    hidden: Sequence[Path] = ()
    yes: bool = False
    own_key: str | None = None  # of the server that miniagent started, which only local workers use


def drive(
    plan: Callable[[], list[Cell]], folder: StudyFolder, pool: Pool, serving: Serving
) -> Iterator[tuple[Cell, RunOutcome]]:
    """Each cell as it is stored. `plan` gives the cells that the outcomes so far call for."""
    running: dict[Future[Delivery], tuple[Cell, str | None]] = {}
    while True:
        begun = {cell.name for cell, _ in running.values()}
        waiting = [cell for cell in plan() if cell.name not in begun and folder.outcome(cell) is None]
        if not (waiting or running):
            return
        folder.check_open()
        while waiting and len(running) < pool.slots():
            # Cells of one room wait for each other on a machine, so other rooms go first.
            taken = Counter(cell.room for cell, _ in running.values())
            cell = min(waiting, key=lambda cell: taken[cell.room])
            waiting.remove(cell)
            url = min(serving.endpoints, key=[url for _, url in running.values()].count)
            try:
                parcel = folder.parcel(
                    cell, serving.settings | {"base_url": url}, serving.model, serving.hidden
                )
            except MiniagentError as error:
                yield cell, folder.store(cell, failed(cell, str(error)))
            else:
                parcel = replace(parcel, yes=serving.yes, own_key=serving.own_key)
                running[pool.executor.submit(run_cell, parcel)] = (cell, url)
        for future in wait(running, timeout=10, return_when=FIRST_COMPLETED).done:
            cell, _ = running.pop(future)
            if future.cancelled() or isinstance(future.exception(), BrokenExecutor):
                raise MiniagentError(
                    "the workers were lost. Finished cells are kept: run the same command again"
                )
            cause = future.exception()
            yield cell, folder.store(cell, failed(cell, repr(cause)) if cause else future.result())


@contextlib.contextmanager
def local(jobs: int) -> Iterator[Pool]:
    """Processes and not threads, because only a process can be stopped while it waits for a server."""
    earlier = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent) as executor:
        try:
            yield Pool(executor, lambda: jobs)
        except BaseException:
            for worker in set(multiprocessing.active_children()) - earlier:
                worker.terminate()
            raise


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, lambda number, frame: None)
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(1))  # which ends the running command too

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def cluster(address: str, jobs: int | None) -> Iterator[Pool]:
    """Dask runs a lost worker's cell again, and only the result that comes back is stored."""
    try:
        from distributed import Client
    except ImportError:
        raise MiniagentError(
            "--scheduler needs Dask: install miniagent again with its `cluster` extra"
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MiniagentError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield Pool(client.get_executor(pure=False), lambda: jobs or max(1, sum(client.nthreads().values())))
