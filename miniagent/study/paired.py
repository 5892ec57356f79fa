"""Paired continuation: which cells to run, and what each pair of them shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from miniagent.history.messages import Json
from miniagent.study import rates
from miniagent.study.arms import FULL, Arm
from miniagent.study.cell import Cell
from miniagent.study.cell_folder import room_for
from miniagent.study.folder import StudyFolder
from miniagent.study.outcome import RunOutcome
from miniagent.task.spec import Task

SEEDS, STABLE = 3, 2
CLASSES = {
    (True, True): "preserved",
    (True, False): "damage",
    (False, True): "rescue",
    (False, False): "both-fail",
}
DISCORDANT = ("damage", "rescue")
VERDICTS = (*CLASSES.values(), "noise", "error", "unchecked")

Pair = tuple[RunOutcome, RunOutcome]


def classify(pre: RunOutcome, post: RunOutcome) -> str:
    if pre.passed is None or post.passed is None:
        return "error" if pre.error or post.error else "unchecked"
    return CLASSES[pre.passed, post.passed]


def verdict(classes: Sequence[str]) -> str:
    """Damage or rescue stands when two of three seeds show it, and is otherwise noise.

    In a study without reruns, the one seed decides.
    """
    first = classes[0]
    if first not in DISCORDANT or len(classes) == 1 or classes.count(first) >= STABLE:
        return first
    return "error" if classes.count(first) + classes.count("error") >= STABLE else "noise"


@dataclass(frozen=True)
class Paired:
    folder: StudyFolder
    tasks: Sequence[Task]
    arms: Sequence[Arm]
    lead_steps: int = 10
    steps: int = 8
    seed: int = 0
    rerun_pre: bool = False
    scripted_lead: bool = False
    then: str = ""
    reruns: bool = True

    def lead(self, task: Task) -> Cell:
        name, room = f"{task.name}/phase-a", room_for(self.folder.id, task.name)
        return Cell(
            name, task, room, FULL, self.seed, self.lead_steps, leads=True, scripted=self.scripted_lead
        )

    def plan(self) -> list[Cell]:
        cells: dict[str, Cell] = {}
        for task in self.tasks:
            pairs = [pair for arm in self.arms for pair in self._cells(task, arm)]
            # Seeds of one arm go together, since they share their first prompt.
            for cell in (self.lead(task), *(pre for pre, _ in pairs), *(post for _, post in pairs)):
                cells[cell.name] = cell
        return list(cells.values())

    def estimate(self) -> str:
        unsettled = [task for task in self.tasks if self.folder.outcome(self.lead(task)) is None]
        each = len(self.arms) + (len(self.arms) if self.rerun_pre else 1)
        left = [cell for cell in self.plan() if self.folder.outcome(cell) is None]
        calls = sum(cell.steps for cell in left if not cell.scripted) + len(unsettled) * each * self.steps
        reruns = len(self.tasks) * each * self.steps * (SEEDS - 1)
        text = f"Up to {calls:,} model calls in {len(left) + len(unsettled) * each:,} cells, and summaries"
        return (
            f"{text}; up to {reruns:,} more if every pair needs its reruns" if left and self.reruns else text
        )

    def _cells(self, task: Task, arm: Arm) -> list[tuple[Cell, Cell]]:
        lead = self.lead(task)
        if (led := self.folder.outcome(lead)) is None or led.error or led.passed:
            return []
        base = Cell("", task, lead.room, FULL, 0, self.steps, after=lead.name, then=self.then)
        own = f"-for-{arm.stem}" if self.rerun_pre else ""
        pairs = [
            (
                replace(base, name=f"{task.name}/pre{own}.{seed}", seed=seed),
                replace(base, name=f"{task.name}/post-{arm.stem}.{seed}", seed=seed, arm=arm),
            )
            for seed in range(self.seed, self.seed + SEEDS)
        ]
        first = self._outcomes(pairs[:1])
        return pairs if self.reruns and first and classify(*first[0]) in DISCORDANT else pairs[:1]

    def _outcomes(self, pairs: Sequence[tuple[Cell, Cell]]) -> list[Pair]:
        found = ((self.folder.outcome(pre), self.folder.outcome(post)) for pre, post in pairs)
        return [(pre, post) for pre, post in found if pre and post]

    def _row(self, task: Task) -> dict[str, list[Pair]]:
        """Each arm's pairs. A task that phase A settled has none."""
        row = {arm.label: self._outcomes(self._cells(task, arm)) for arm in self.arms}
        return {label: pairs for label, pairs in row.items() if pairs}

    def report(self) -> Json:
        """Once every cell of the plan has an outcome."""
        outcomes = self.folder.outcomes(self.plan())
        grid = {task.name: self._row(task) for task in self.tasks}
        arms = {arm.label: _arm([row[arm.label] for row in grid.values() if row]) for arm in self.arms}
        full = {pairs[0][0].trace: pairs[0][0] for row in grid.values() for pairs in row.values()}
        notes = rates.ranking({label: arm["damage"] for label, arm in arms.items()}, "does less damage than")
        notes += [
            f"{label} compacted nothing in {arm['uncompacted']} of its pairs: lower its budget."
            for label, arm in arms.items()
            if arm["uncompacted"]
        ]
        if not self.reruns:
            notes.append("Nothing was run again on other seeds, so damage and rescue include noise.")
        leads = {task.name: outcomes[self.lead(task).name] for task in self.tasks}
        return rates.overview(outcomes, notes) | {
            "study": "paired",
            "solved_in_phase_a": [name for name, lead in leads.items() if lead.passed],
            "pre": rates.costs([pre for pre in full.values() if not pre.error]),
            "arms": arms,
            "tasks": {
                name: {"phase_a": rates.brief(leads[name]), "arms": {a: _square(p) for a, p in row.items()}}
                for name, row in grid.items()
            },
        }


def _square(pairs: Sequence[Pair]) -> Json:
    seeds = [
        {"class": classify(pre, post), "pre": rates.brief(pre), "post": rates.brief(post)}
        for pre, post in pairs
    ]
    return {"verdict": verdict([classify(*pair) for pair in pairs]), "seeds": seeds}


def _arm(column: Sequence[Sequence[Pair]]) -> Json:
    verdicts = [verdict([classify(*pair) for pair in pairs]) for pairs in column]
    sound = [pairs[0] for pairs, found in zip(column, verdicts, strict=True) if found != "error"]
    counts, firsts = Counter(verdicts), Counter(classify(*pair) for pair in sound)
    passes, failures = (sum(pre.passed is passed for pre, _ in sound) for passed in (True, False))
    return rates.costs([post for _, post in sound]) | {
        "verdicts": {name: counts[name] for name in VERDICTS},
        "damage": rates.rate(counts["damage"], passes),
        "first_seed_damage": rates.rate(firsts["damage"], passes),
        "rescue": rates.rate(counts["rescue"], failures),
        "uncompacted": sum(not post.totals.compactions for _, post in sound),
    }
