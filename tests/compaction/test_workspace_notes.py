"""With a workspace, a note's file text and net change come from the disk. Replies here are scripted."""

import contextlib
import json
import random
import re
import shutil
import subprocess

import pytest

from miniagent.agent import launch
from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.config import Settings
from miniagent.history.events import Added, Observed, Summary
from miniagent.session.replay import replay
from miniagent.toolbox.permissions import Answer
from miniagent.trace.store import read_trace
from tests.compaction.notes import SOURCE, filler, note_in, section
from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, confined, edit, job, prose, read, says, step


class Driver:
    """Makes real calls in a real folder, with no model."""

    def __init__(self, conversation):
        self.conversation, self.agent = conversation, conversation.agent
        self.session = self.agent.session

    def do(self, *replies):
        for reply in replies:
            self.session.add(reply)
            for call in reply.calls:
                self.session.record(self.agent.toolbox.run(call, len(self.session.context.history)))

    def note(self, **options):
        for message in filler(14):
            self.session.add(message)
        self.session.compact(force=True, **options)
        return note_in(self.session.context.messages)


@contextlib.contextmanager
def driven(project, inherited=(), **settings):
    settings = Settings(**{"model": "scripted", "budget": 16000, "window": 20000} | settings)
    with open_agent(settings, launch.Place(project, mode=None), Silent(), reference=[DONE]) as conversation:
        opening = launch.opening(conversation.backend, project, "Fix the totals.")
        conversation.begin([*opening, *(Added(message=message) for message in inherited)])
        yield Driver(conversation)


def git(*arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit_all():
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")


def quoted_lines(note):
    """Each line that the note attributes to a file: its path, its number, and its text."""
    for block in re.split(r"^--- ", section(note, "File text, as on disk now"), flags=re.MULTILINE)[1:]:
        heading, *lines = block.removesuffix("\n").split("\n")
        number = 1
        for line in lines:
            if mark := re.match(r"\[from line (\d+)", line):
                number = int(mark[1])
            elif "left out" not in line:
                yield heading.rpartition(" (")[0], number, line
                number += 1


def listed_changes(note):
    return dict(re.findall(r"^(\S+) \((.*)\)$", section(note, "Files that differ now"), re.MULTILINE))


@pytest.mark.parametrize("by_user", [False, True], ids=["a script", "the user"])
def test_a_file_that_changed_unseen_is_shown_as_on_disk(project, by_user):
    (project / "cart.py").write_text(SOURCE)
    (project / "tool").write_text("echo 'def total(rows): return 7' > cart.py")
    with driven(project) as driver:
        driver.do(read("cart.py"), edit("cart.py", "* 2", "* 3"))
        if by_user:
            subprocess.run(["sh", "tool"], check=True)
        else:
            driver.do(bash("sh tool"))
        note = driver.note()
    assert section(note, "File text") == "--- cart.py (whole)\ndef total(rows): return 7"
    assert "sum(items)" not in note


def test_a_place_in_a_large_file_is_found_after_it_has_moved(project):
    text = "\n".join(f"def rule_{n}(order):\n    return order.base + {n}\n" for n in range(900))
    (project / "rules.py").write_text(text)
    with driven(project) as driver:
        driver.do(read("rules.py", offset=1500, limit=20), edit("rules.py", "+ 503\n", "- 503\n"))
        (project / "rules.py").write_text("# added\n" * 200 + (project / "rules.py").read_text())
        note = driver.note()
        stored = [
            event for event in read_trace(driver.conversation.path).events if isinstance(event, Observed)
        ]
    assert ("rules.py", 1711, "    return order.base - 503") in quoted_lines(note)
    assert len(json.dumps([event.answer for event in stored])) < len(text) / 10


@pytest.mark.parametrize("command", ["cat a.py b.py", "cat a.py; python3 b.py; cat b.py"])
def test_files_that_were_printed_together_are_shown_apart(project, command):
    (project / "a.py").write_text("a = 1\n")
    (project / "b.py").write_text("print(2)\n")
    with driven(project) as driver:
        driver.do(bash(command))
        assert sorted(quoted_lines(driver.note())) == [("a.py", 1, "a = 1"), ("b.py", 1, "print(2)")]


def test_the_line_that_a_failure_names_is_shown_though_it_was_never_read(project):
    (project / "test_cart.py").write_text("x = 1\n" * 80 + "assert x == 2, 'one is not two'\n")
    with driven(project) as driver:
        driver.do(bash("python3 test_cart.py"))
        assert any(number == 81 for _, number, _ in quoted_lines(driver.note()))


def test_text_from_the_disk_is_masked(project):
    (project / ".env").write_text("MODE=test\n")
    with driven(project) as driver:
        driver.do(read(".env"), edit(".env", "test", "live"))
        (project / ".env").write_text("MODE=live\nDB_PASSWORD=hunter2hunter2x\n")
        note = driver.note()
        trace = driver.conversation.path.read_text()
    assert "DB_PASSWORD=" in note
    assert "hunter2" not in trace


def test_what_was_reverted_or_undone_is_no_change(project):
    (project / "cart.py").write_text(SOURCE)
    commit_all()
    with driven(project) as driver:
        driver.do(*(edit(f"f{n}.py", "", "x = 1\n") for n in range(22)), DONE)
        driver.conversation.undo()
        driver.session.tell("Now the cart.")
        driver.do(
            edit("cart.py", "* 2", "* 3"), bash("git show HEAD:cart.py > cart.py"), edit("new.py", "", "y")
        )
        assert listed_changes(driver.note()) == {"new.py": "new"}


def test_an_inherited_edit_is_not_denied_for_want_of_a_snapshot(project):
    (project / "cart.py").write_text("x = 2\n")
    inherited = step("edit_file", "Edited cart.py.", path="cart.py", old_string="1", new_string="2")
    with driven(project, inherited) as driver:
        driver.do(bash("true"))
        note = driver.note()
    assert section(note, "Files that calls have changed") == "cart.py"
    assert "differ" not in note


@confined
def test_changes_that_stand_are_listed_after_a_stash_and_a_resume(project):
    class Agreeing(Silent):
        def approve(self, call, action):
            return Answer("once")

    (project / "cart.py").write_text(SOURCE)
    commit_all()
    stash = "git -c user.name=a -c user.email=a@example.org stash; git stash pop"
    script = [bash("cat cart.py"), edit("cart.py", "* 2", "* 3"), bash(stash), DONE]
    with FakeServer(script) as server:
        settings, place = Settings(base_url=server.url, window=20000), launch.Place(project)
        with open_agent(settings, place, Agreeing()) as first:
            first.send("Fix the totals.")
        with open_agent(settings, place, Agreeing(), resume=first.path) as second:
            note = Driver(second).note()
    assert listed_changes(note) == {"cart.py": "+1 -1"}
    assert "put back" not in note


def test_a_function_is_shown_whole_though_only_part_of_it_was_read(project):
    text = "\n".join(f"def rule_{n}(order):\n" + f"    order.add({n})\n" * 12 for n in range(60))
    (project / "rules.py").write_text(text)
    with driven(project) as driver:
        driver.do(read("rules.py", offset=285, limit=4))
        assert "def rule_20(order):\n" + "    order.add(20)\n" * 12 in driver.note()


def test_a_change_by_anyone_after_a_pass_is_named(project):
    (project / "cart.py").write_text(SOURCE)
    (project / "test.sh").write_text("echo fine")
    with driven(project) as driver:
        driver.do(bash("sh test.sh"), bash("sleep 0.05; date > scratch"))
        assert "since" not in section(driver.note(), "Last results")
        (project / "cart.py").write_text("")
        assert "Edited since: cart.py\n" in section(driver.note(), "Last results")


def act_at_random(driver, project, chance, number):
    path = chance.choice(["a.py", "b.py", "c.py", "new.py"])
    file, mark = project / path, f"changed_{number} = {number}"
    lines = file.read_text().splitlines() if file.exists() else []
    kind = chance.choice(
        ["read", "read", "edit", "edit", "script", "revert", "undo", "outside", "remove", "test"]
    )
    if kind == "read":
        driver.do(read(path, offset=chance.choice([1, 1, 30])))
    elif kind == "edit":
        old = chance.choice(lines) if lines else ""
        driver.do(edit(path, old and f"{old}\n", f"{mark}\nmore_{number} = 0\n"))
    elif kind == "script":
        driver.do(bash(f"sh rewrite {path} {number}"))
    elif kind == "revert":
        driver.do(bash(f"git checkout -- {path}"))
    elif kind == "undo":
        driver.do(DONE)
        driver.conversation.undo()
        driver.session.tell(f"Job {number}.")
    elif kind == "outside":
        file.write_text("\n".join([mark, *lines[:20], *lines[25:]]) + "\n")
    elif kind == "remove":
        driver.do(bash(f"rm -f {path}"))
    else:
        driver.do(bash("sh test.sh"))
        return 0 if (project / "new.py").exists() else 1
    return None


@pytest.mark.parametrize("seed", range(5))
def test_each_statement_of_a_note_is_true_of_the_folder(project, seed):
    for name, length in (("a", 8), ("b", 60), ("c", 400)):
        (project / f"{name}.py").write_text("".join(f"{name}_{n} = {n}\n" for n in range(length)))
    (project / "rewrite").write_text('{ echo "script_$2 = 0"; tail -n +3 "$1"; } > .new; mv .new "$1"')
    (project / "test.sh").write_text("test -e new.py")
    commit_all()
    start = {file.name: file.read_text() for file in project.glob("*.py")}
    chance, last_exit, quoted = random.Random(seed), None, 0
    with driven(project) as driver:
        driver.do(bash("true"), read("a.py"), edit("a.py", "a_1 = 1", "a_1 = 2"))
        for number in range(1, 25):
            code = act_at_random(driver, project, chance, number)
            last_exit = last_exit if code is None else code
            if number % 6:
                continue
            note = driver.note()
            now = {file.name: file.read_text() for file in project.glob("*.py")}
            for path, line_number, line in quoted_lines(note):
                assert now[path].split("\n")[line_number - 1] == line
                quoted += 1
            for path in re.findall(r"^--- (\S+) \(whole\)", note, re.MULTILINE):
                assert now[path].rstrip("\n") in note
            listed = listed_changes(note)
            assert set(listed) == {path for path in start | now if start.get(path) != now.get(path)}
            assert {path for path in listed if "new" in listed[path]} == set(now) - set(start)
            assert {path for path in listed if "deleted" in listed[path]} == set(start) - set(now)
            statuses = re.findall(r"sh test.sh \[exit (\d)", section(note, "Last results"))
            assert statuses == ([] if last_exit is None else [str(last_exit)])
    assert quoted


def test_replay_needs_no_disk_and_notices_a_changed_observation(project, tmp_path):
    for number in range(8):
        (project / f"{number}.txt").write_text(prose(60, number))
    script = [
        edit("new.py", "", "x = 1\n"),
        edit("new.py", "1", "2"),
        *(read(f"{n}.txt") for n in range(8)),
        DONE,
    ]
    with FakeServer(script) as server:
        run = job(server, "--budget", 3500)
    assert "as on disk now" in str(server.requests[-1])
    for path in project.iterdir():
        path.unlink() if path.is_file() else shutil.rmtree(path)
    assert json.loads(cli("replay", run.path, "--json").stdout)["totals"]["decisions"] == {"match": 11}
    trace = read_trace(run.path)
    at = next(
        at for at, event in enumerate(trace.events) if isinstance(event, Observed) and event.kind == "text"
    )
    trace.events[at] = trace.events[at].model_copy(update={"answer": {"files": {}}})
    assert "mismatch" in [row.decisions for row in replay(trace)]


def test_an_instruction_is_answered_once_kept_in_later_notes_and_replayed(project):
    with (
        FakeServer([says("The plan: first the parser, then the printer."), DONE], summary=None) as server,
        driven(project, model=None, base_url=server.url) as driver,
    ):
        driver.note(instruction="keep the plan")
        later = driver.note()
        driver.agent.run()
        trace = read_trace(driver.conversation.path)
    assert section(later, "The user asked this note to keep") == "keep the plan"
    assert "first the parser, then the printer" in later
    assert len([event for event in trace.events if isinstance(event, Summary)]) == 1
    assert [row.decisions for row in replay(trace)] == ["match"]


def test_a_last_line_that_gains_its_newline_counts_as_changed_as_in_git(project):
    (project / "cart.py").write_text("a = 1")
    with FakeServer([bash(r"printf '\nb = 2\n' >> cart.py"), DONE]) as server:
        settings, place = Settings(base_url=server.url, window=20000), launch.Place(project, mode="yes")
        with open_agent(settings, place, Silent()) as conversation:
            conversation.send("Add b.")
            note = Driver(conversation).note()
    assert listed_changes(note) == {"cart.py": "+2 -1"}
