"""Running a study's cells, until its plan wants no more."""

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
from itertools import count
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.study.cell import Cell, Delivery, Parcel, failed, run_cell
from miniagent.study.folder import StudyFolder
from miniagent.study.outcome import RunOutcome

KEPT = "Finished cells are kept: run the same command again"
LOOK_SECONDS, REMIND_SECONDS = 1, 60

Running = dict[Future[Delivery], tuple[Cell, str | None]]  # with the server that each was given


class Pool:
    """Workers on this machine, of which there is nothing to tell."""

    def __init__(self, executor: Executor, jobs: int) -> None:
        self.executor, self.jobs = executor, jobs

    def submit(self, parcel: Parcel) -> Future[Delivery]:
        return self.executor.submit(run_cell, parcel)

    def slots(self) -> int:
        return self.jobs

    def watch(self) -> None:
        """Called before cells are handed out."""

    def tell_of_wait(self, cells: Sequence[str]) -> None:
        """Called when none of these has ended for a while."""

    def explain(self, error: BaseException) -> str:
        """Why a cell came back with no trace."""
        return repr(error)


class Serving(NamedTuple):
    settings: Json
    model: str
    endpoints: Sequence[str | None]
    hidden: Sequence[Path] = ()
    yes: bool = False
    own_key: str | None = None  # of the server that miniagent started, which only local workers use


def drive(
    plan: Callable[[], list[Cell]], folder: StudyFolder, pool: Pool, serving: Serving
) -> Iterator[tuple[Cell, RunOutcome, str]]:
    """Each cell as it is stored, with its worker on a cluster.

    `plan` gives the cells that the outcomes so far call for.
    """
    running: Running = {}
    while True:
        begun = {cell.name for cell, _ in running.values()}
        waiting = [cell for cell in plan() if cell.name not in begun and folder.outcome(cell) is None]
        if not (waiting or running):
            return
        folder.check_open()
        pool.watch()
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
                yield cell, folder.store(cell, failed(cell, str(error))), ""
            else:
                parcel = replace(parcel, yes=serving.yes, own_key=serving.own_key)
                running[pool.submit(parcel)] = (cell, url)
        for future in _wait(running, pool, wants_slots=bool(waiting)):
            cell, _ = running.pop(future)
            if future.cancelled() or isinstance(cause := future.exception(), BrokenExecutor):
                pool.watch()  # which knows when it is the scheduler
                raise MiniagentError(f"the workers were lost. {KEPT}")
            delivery = failed(cell, pool.explain(cause)) if cause else future.result()
            yield cell, folder.store(cell, delivery), delivery.worker


def _wait(running: Running, pool: Pool, *, wants_slots: bool) -> set[Future[Delivery]]:
    """Until a cell ends, or a new worker has room for one that is waiting."""
    for looks in count(1):
        done = wait(running, LOOK_SECONDS, FIRST_COMPLETED).done
        if done or not running:
            break
        pool.watch()
        if wants_slots and len(running) < pool.slots():
            break
        if looks % (REMIND_SECONDS // LOOK_SECONDS) == 0:
            pool.tell_of_wait([cell.name for cell, _ in running.values()])
    return done


@contextlib.contextmanager
def local(jobs: int) -> Iterator[Pool]:
    """Processes and not threads, because only a process can be stopped while it waits for a server."""
    earlier = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent) as executor:
        try:
            yield Pool(executor, jobs)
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
