"""Workers on Dask, which runs a lost worker's cell again. Only the result that comes back is stored."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.study.cell import Delivery, Parcel, run_cell
from miniagent.study.pool import KEPT, Pool
from miniagent.text.words import listed, plural

CONNECT_SECONDS = 10


def _run_here(parcel: Parcel) -> Delivery:
    from distributed import get_worker

    return run_cell(parcel)._replace(worker=get_worker().address)


class Cluster(Pool):
    def __init__(self, client: Any, address: str, jobs: int | None, say: Callable[[str], None]) -> None:
        super().__init__(client.get_executor(pure=False), jobs or 0)
        self._client, self._address, self._say = client, address, say
        self._threads: dict[str, int] | None = None  # by worker

    def submit(self, parcel: Parcel) -> Future[Delivery]:
        return self.executor.submit(_run_here, parcel)

    def slots(self) -> int:
        return self.jobs or max(1, sum((self._threads or {}).values()))

    def watch(self) -> None:
        """Tell of each change among the workers."""
        before, now = self._threads, self._workers()
        self._threads = now
        if before == now:
            return
        if lost := sorted((before or {}).keys() - now.keys()):
            self._say(f"Lost the worker {listed(lost)}. A cell that was running there starts again.")
        if now:
            workers, cells = plural(len(now), "worker"), plural(self.slots(), "cell")
            self._say(f"{workers}, {cells} at a time: {listed(sorted(now))}")
        else:
            self.tell_of_wait(())

    def tell_of_wait(self, cells: Sequence[str]) -> None:
        if self._threads:
            self._say(f"Waiting for {listed(cells)}, with {plural(len(self._threads), 'worker')}.")
        else:
            self._say(
                "Waiting for a worker, since the scheduler has none. "
                f"Start one with: dask worker {self._address} --nthreads 1"
            )

    def explain(self, error: BaseException) -> str:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return "each worker that ran it was lost, so Dask gave it up"
        return f"{error!r}. The scheduler and each worker need the same miniagent as this machine"

    def _workers(self) -> dict[str, int]:
        try:
            if self._client.status == "running":
                return dict(self._client.nthreads())
        except (OSError, RuntimeError):
            pass
        raise MiniagentError(f"the Dask scheduler at {self._address} was lost. {KEPT}")


@contextlib.contextmanager
def cluster(address: str, jobs: int | None, say: Callable[[str], None]) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise MiniagentError(
            "--scheduler needs Dask: install miniagent again with its `cluster` extra"
        ) from None
    # It would log a traceback for each lost connection, of which the study tells in its own words.
    logging.getLogger("distributed.client").disabled = True
    say(f"Waiting for the Dask scheduler at {address}.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MiniagentError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield Cluster(client, address, jobs, say)
