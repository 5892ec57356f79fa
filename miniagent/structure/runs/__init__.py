"""Test runs as typed results. docs/test-runs.md says what is read from each runner."""

from miniagent.structure.runs.comparing import Trend, trend
from miniagent.structure.runs.describing import describe
from miniagent.structure.runs.reading import read_run
from miniagent.structure.runs.reports import asking_for_report, read_reports
from miniagent.structure.runs.results import Case, Place, Run, Verdict

__all__ = [
    "Case",
    "Place",
    "Run",
    "Trend",
    "Verdict",
    "asking_for_report",
    "describe",
    "read_reports",
    "read_run",
    "trend",
]
