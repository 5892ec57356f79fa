"""Commands that go on between steps, such as servers and watchers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from miniagent.workspace.running import Command
from miniagent.workspace.sandbox import Reach, Sandbox

MAX_RUNNING = 8


@dataclass
class BackgroundJob:
    text: str  # as the model wrote it
    command: Command
    log: Path

    @property
    def name(self) -> str:
        line = " ".join(self.text.split())
        return line if len(line) <= 60 else f"{line[:60]}…"


class Background:
    def __init__(self) -> None:
        self.on_end: Callable[[BackgroundJob], None] = lambda job: None  # called on a thread of the job's
        self.jobs: list[BackgroundJob] = []  # those that outlived their call
        self._started = 0
        self._watchers: list[threading.Thread] = []

    @property
    def running(self) -> list[BackgroundJob]:
        return [job for job in self.jobs if not job.command.ended.is_set()]

    def start(self, sandbox: Sandbox, text: str, command: str, reach: Reach) -> BackgroundJob:
        self._started += 1
        log = sandbox.scratch / f"job-{self._started}.log"
        log.unlink(missing_ok=True)
        # Models add `&` or `nohup` out of habit, and the job must last as long as what they start.
        lasting = f"{command}\n\nstatus=$?; wait; exit $status"
        return BackgroundJob(text, sandbox.start(lasting, reach, log), log)

    def keep(self, job: BackgroundJob) -> None:
        """Let a job outlive its call."""

        def report_end() -> None:
            job.command.ended.wait()
            job.command.capture.finish()
            self.on_end(job)

        self.jobs.append(job)
        self._watchers.append(threading.Thread(target=report_end, daemon=True))
        self._watchers[-1].start()

    def stop_all(self) -> list[BackgroundJob]:
        """Returns those that were running, once each end has been reported."""
        stopped = self.running
        for job in stopped:
            job.command.stop()
        while self._watchers:
            self._watchers.pop().join(timeout=2)
        return stopped
