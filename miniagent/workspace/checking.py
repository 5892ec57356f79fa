"""Running a check's command, and ending it when it seems to hang."""

import math
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from miniagent.structure.runs import asking_for_report, read_reports
from miniagent.workspace.process import wait_for
from miniagent.workspace.sandbox import USUAL, Reach, Sandbox

LAST_LINES = 200  # of a check that was ended. One that prints in an endless loop has millions


class Patience(NamedTuple):
    """Seconds after which a check is ended."""

    silent: float = math.inf  # since it last printed anything
    total: float = math.inf


ENDLESS = Patience()


class CheckOutput(NamedTuple):
    passed: bool
    output: str
    reports: tuple[str, ...] = ()  # the test runner's own
    hung: bool = False


def run_check(
    sandbox: Sandbox,
    command: str,
    patience: Patience,
    cancel: threading.Event | None = None,
    reach: Reach = USUAL,
) -> CheckOutput:
    last_word, fell_silent = time.monotonic(), False

    def hear(news: str) -> None:
        nonlocal last_word
        last_word = time.monotonic()

    def is_over(seconds: float) -> bool:
        nonlocal fell_silent
        if running.ended.wait(seconds):
            return True
        fell_silent = time.monotonic() - last_word > patience.silent
        return fell_silent

    with tempfile.TemporaryDirectory(dir=sandbox.scratch, ignore_cleanup_errors=True) as folder:
        running = sandbox.start(asking_for_report(command, Path(folder)), reach)
        in_time = wait_for(is_over, running.stop, running.capture, patience.total, cancel, hear)
        if fell_silent or not in_time:
            return CheckOutput(False, "\n".join(running.capture.text().split("\n")[-LAST_LINES:]), hung=True)
        return CheckOutput(running.code == 0, running.capture.text(), tuple(read_reports(Path(folder))))
