"""A stand-in for a model, which acts only on what its request holds. Its figures test the harness alone."""

import re

from tests.fake_server import FakeServer
from tests.support import DONE, bash, prose, read, text_of

TASKS = {
    # name: what its ticket, which can be read only once, tells the stand-in to do
    "damage": "WRITE right",
    "preserved": "LOOK",
    "rescue": "WRITE wrong",
    "both-fail": "WRITE wrong",
    "noise": "LUCK",
    "solved": "NOW",
}


def make_tasks(folder, names=TASKS):
    for name in names:
        (work := folder / name / "workspace").mkdir(parents=True)
        (folder / name / "task.toml").write_text('prompt = "Do the ticket."\ncheck = "grep -qx right answer"')
        (work / "ticket").write_text(
            f"ticket-says {TASKS[name]} in src/a.py, see #12 and https://t.example/1\n"
        )
        (work / "log").write_text(prose(130))
        (work / "hint").write_text(f"hint-says {'right' if name in ('preserved', 'rescue') else name}\n")
    return folder


def act(body):
    """It obeys the ticket while it can see it, and otherwise falls back on the hint."""
    text, last = text_of(body), body["messages"][-1]["content"]
    ticket = re.search(r"ticket-says (\w+) (\w+)", text)
    if len(body["messages"]) == 2:
        return bash("cat ticket; rm ticket; pwd")
    if "written" in last:
        return DONE
    if ticket and "ticket-says" in last:
        return bash("echo right > answer; echo written") if ticket[1] == "NOW" else read("log")
    if ticket and ticket[1] in ("WRITE", "LUCK"):
        return bash(f"echo {ticket[2] if ticket[1] == 'WRITE' else 'right'} > answer; echo written")
    if hint := re.search(r"hint-says (\S+)", last):
        return bash(
            f"echo {'right' if hint[1] == 'noise' and body['seed'] else hint[1]} > answer; echo written"
        )
    return bash("cat hint")


def server(behave=act, **options):
    return FakeServer([behave] * 5000, **options)


def study(url, tasks, out, *options):
    return [
        "bench",
        "paired",
        tasks,
        "--base-url",
        url,
        "--lead-steps",
        2,
        "--steps",
        3,
        "-o",
        out,
        "--json",
        *options,
    ]
