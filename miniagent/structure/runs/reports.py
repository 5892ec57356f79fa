"""Asking a runner for its own report, and collecting it."""

import os
import stat
from pathlib import Path

REPORTS = 16
REPORT_BYTES = 8_000_000


def asking_for_report(command: str, folder: Path) -> str:
    """A command that does the same, and also leaves reports in `folder`. Unchanged where that is unsure."""
    return command


def read_reports(folder: Path) -> list[str]:
    """The code under test can write there too, so only plain files of a bounded size are read."""
    try:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return []
    try:
        reports = [_read(f"report-{number}", opened) for number in range(REPORTS)]
    finally:
        os.close(opened)
    return [report for report in reports if report]


def _read(name: str, folder: int) -> str:
    try:
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= REPORT_BYTES:
                return file.read(REPORT_BYTES).decode(errors="replace")
    except OSError:
        pass
    return ""
