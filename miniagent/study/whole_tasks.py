"""Whole tasks, from their start, across strategies, budgets and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from miniagent.history.messages import Json
from miniagent.study import predictions, rates
from miniagent.study.arms import Arm
from miniagent.study.cell import Cell
from miniagent.study.cell_folder import room_for
from miniagent.study.folder import StudyFolder
from miniagent.study.outcome import RunOutcome
from miniagent.task.spec import Task


@dataclass(frozen=True)
class Whole:
    folder: StudyFolder
    tasks: Sequence[Task]
    arms: Sequence[Arm]
    seeds: Sequence[int]
    steps: int

    def _cells(self, task: Task, arm: Arm) -> list[Cell]:
        names = {seed: f"{task.name}/{arm.stem}.{seed}" for seed in self.seeds}
        return [
            Cell(name, task, room_for(self.folder.id, name), arm, seed, self.steps, predicts=bool(task.git))
            for seed, name in names.items()
        ]

    def plan(self) -> list[Cell]:
        return [cell for task in self.tasks for arm in self.arms for cell in self._cells(task, arm)]

    def estimate(self) -> str:
        left = sum(self.folder.outcome(cell) is None for cell in self.plan())
        return f"Up to {left * self.steps:,} model calls in {left:,} cells, and summaries"

    def report(self) -> Json:
        outcomes = self.folder.outcomes(self.plan())
        grid = {
            task.name: {
                arm.label: [outcomes[cell.name] for cell in self._cells(task, arm)] for arm in self.arms
            }
            for task in self.tasks
        }
        arms = {
            arm.label: _arm([run for row in grid.values() for run in row[arm.label]]) for arm in self.arms
        }
        notes = rates.ranking({label: arm["solved"] for label, arm in arms.items()}, "solves less than")
        if len(self.seeds) > 1:
            notes.append(
                "Seeds of one task are not independent, so the intervals are narrower than they should be."
            )
        tasks = {
            name: {"arms": {label: [rates.brief(run) for run in runs] for label, runs in row.items()}}
            for name, row in grid.items()
        }
        return rates.overview(outcomes, notes) | {"study": "run", "arms": arms, "tasks": tasks}

    def write_predictions(self, model: str) -> list[Path]:
        """A file for each arm and seed, of the tasks that start from a commit."""
        patches: dict[Path, dict[str, str]] = {}
        for cell in self.plan():
            if (patch := self.folder.patch(cell)) is not None:
                path = self.folder.path / f"predictions/{cell.arm.stem}.{cell.seed}.jsonl"
                patches.setdefault(path, {})[cell.task.name] = patch
        for path in patches:
            predictions.write_predictions(path, model, patches[path])
        return list(patches)


def _arm(runs: Sequence[RunOutcome]) -> Json:
    sound = [run for run in runs if not run.error]
    solved = rates.rate(sum(bool(run.passed) for run in sound), len(sound))
    return rates.costs(sound) | {"solved": solved, "errors": len(runs) - len(sound)}
