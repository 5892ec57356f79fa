"""Whether a job's first request shows the file and the place that a real fix changed. No model is asked.

python -m tools.bench_finder TASKS.jsonl CHECKOUTS [--only TEXT ...] [--tokenizer NAME] [--calls plain]

Each line of TASKS.jsonl has `instance_id`, `problem_statement` and `patch`, as SWE-bench's records do.
CHECKOUTS has a folder of that name for each task, as the project was before the fix. Tasks with no folder are
passed over, and --only keeps those whose name holds one of the texts.
"""

import argparse
import json
import re
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.finder import Index
from miniagent.history.messages import Message
from tests.support import DONE

BUDGET = 8000


class Outcome(NamedTuple):
    file_in_five: bool
    place_shown: bool
    tokens: int


def first_request(folder: Path, text: str, settings: Settings) -> tuple[list[Message], int]:
    """The messages that miniagent has added after the task, and the tokens of the whole request."""
    Index(folder).refresh(patience=None)  # so that a busy machine does not change the result
    with open_agent(settings, Place(folder, mode="read_only"), Silent(), reference=[DONE]) as conversation:
        conversation.send(text)
        session = conversation.agent.session
        request = session.context.messages[:-1]  # without the scripted answer
        return request[2:], session.counter.count(request)


def places(patch: str) -> list[tuple[str, list[str]]]:
    """Each hunk's file, with the lines that it removes, or else the two beside its insertion."""
    found = []
    for part in re.split(r"^--- a/", patch, flags=re.MULTILINE)[1:]:
        path = part.partition("\n")[0].strip()
        for hunk in re.split(r"^@@.*\n", part, flags=re.MULTILINE)[1:]:
            lines = [line for line in hunk.split("\n") if line[:1] in (" ", "+", "-") and line[1:].strip()]
            wanted = [line for line in lines if line[0] == "-"]
            if not wanted:
                at = next((at for at, line in enumerate(lines) if line[0] == "+"), 0)
                wanted = lines[:at][-1:] + [line for line in lines[at:] if line[0] == " "][:1]
            found.append((path, [line[1:] for line in wanted]))
    return found


def judge(folder: Path, patch: str, added: list[Message], tokens: int) -> Outcome:
    named: list[str] = []
    lines_shown = defaultdict(set)
    for message in added:
        if message.result:
            named.append(message.result.path)
            lines_shown[message.result.path].update(message.content.split("\n"))
        elif message.role == "user":
            named += [word for word in re.findall(r"[\w./-]+", message.content) if (folder / word).is_file()]
    five = list(dict.fromkeys(named))[:5]
    hunks = places(patch)
    return Outcome(
        any(path in five for path, _ in hunks),
        any(lines and lines_shown[path].issuperset(lines) for path, lines in hunks),
        tokens,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--tokenizer")
    parser.add_argument("--calls", default="native")
    options = parser.parse_args()
    settings = Settings(
        model="scripted", budget=BUDGET, tokenizer=options.tokenizer, tool_calls=options.calls
    )
    outcomes = defaultdict(list)
    for line in options.tasks.read_text().splitlines():
        task = json.loads(line)
        name = task["instance_id"]
        folder = (options.checkouts / name).resolve()
        if folder.is_dir() and any(text in name for text in options.only):
            try:
                added, tokens = first_request(folder, task["problem_statement"], settings)
            except MiniagentError as error:  # as for an issue that alone fills the budget: a miss
                print(name, error)
                added, tokens = [], BUDGET
            outcome = judge(folder, task["patch"], added, tokens)
            print(name, *outcome, flush=True)
            outcomes[name.rpartition("-")[0]].append(outcome)
    outcomes["all"] = [outcome for group in outcomes.values() for outcome in group]
    print("| Project | Tasks | File in five | Place shown | Tokens |\n|---|---|---|---|---|")
    for project, group in outcomes.items():
        in_five, shown, tokens = map(statistics.mean, zip(*group, strict=True))
        print(f"| {project} | {len(group)} | {in_five:.2f} | {shown:.2f} | {tokens:,.0f} |")


if __name__ == "__main__":
    main()
