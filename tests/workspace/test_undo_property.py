"""Random jobs, user edits, kills, moves, ignores, undos and redos, in any order."""

import contextlib
import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from miniagent.workspace.snapshots import Snapshots
from tests.workspace.jobs import Talk, state

LARGE = 100  # bytes, as the limit is set below
paths = st.sampled_from(
    ["a", "b", "d", "d/a", "d/b", "d/c", "d/e", "d/e/a", "venv", "venv/a", "venv/b/c", ".git/HEAD"]
)
verbs = st.sampled_from(["write", "write", "large", "remove", "move", "link", "folder", "private", "ignore"])
acts = st.lists(st.tuples(verbs, paths, paths), min_size=1, max_size=3)


def contents(folder):
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path.read_bytes() for path in files if not path.is_symlink()}


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        os.environ["MINIAGENT_HOME"] = str(self.scratch / "data")
        (self.scratch / "work").mkdir()
        self.root, self.talk, self.numbers = self.scratch / "work", Talk(self.scratch / "work"), count()
        self.before_job = None  # the state, while nothing has happened since a whole job

    def teardown(self):
        self.talk.changes.close()
        shutil.rmtree(self.scratch)

    def act(self, acts):
        for verb, name, other in acts:
            path, text = self.root / name, f"content {next(self.numbers)}\n"
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                if verb in ("write", "large"):
                    path.write_text(text * (LARGE if verb == "large" else 1))
                elif verb == "remove":
                    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
                elif verb == "move":
                    path.rename(self.root / other)
                elif verb == "link":
                    path.symlink_to(self.root / other)
                elif verb == "folder":
                    path.mkdir()
                elif verb == "private":
                    path.chmod(0o700)
                else:
                    (self.root / ".gitignore").write_text(f"{name}\n")

    @rule(steps=st.lists(acts, min_size=1, max_size=2))
    def job(self, steps):
        before, jobs = state(self.root), len(self.talk.changes.jobs.all)
        self.talk.job(name=f"Job {next(self.numbers)}")
        for step in steps:
            with self.talk.changes.track(None):
                self.act(step)
        is_next = self.talk.changes.next_job("undo") in self.talk.changes.jobs.all[jobs:]
        self.before_job = before if is_next else None

    @rule(acts=acts)
    def user(self, acts):
        self.act(acts)
        self.before_job = None

    @rule(during=acts, after=acts)
    def kill(self, during, after):
        self.talk.job()
        with self.talk.changes.track(None):
            self.act(during)
            written, pulses = len(self.talk.events), list(self.talk.changes.snapshots.folder.glob("pulse-*"))
        del self.talk.events[written:]
        for pulse in pulses:
            pulse.touch()
        self.user(after)
        self.talk.reopen()

    @rule()
    def new_process(self):
        self.talk.reopen()

    @rule(direction=st.sampled_from(["undo", "undo", "redo"]))
    def reverse(self, direction):
        had = contents(self.root) | contents(self.scratch / "data/undone")
        report = self.talk.changes.carry_out(direction)
        assert had <= contents(self.root) | contents(self.scratch / "data/undone")
        if direction == "undo" and self.before_job is not None and report.complete:
            assert outside_git(state(self.root)) == outside_git(self.before_job)
        self.before_job = None

    @invariant()
    def what_was_watched_is_what_a_fresh_look_finds(self):
        with contextlib.closing(Snapshots(self.root)) as fresh:
            watched = self.talk.changes.snapshots
            seen, found = watched.tree(watched.take()), fresh.tree(fresh.take())
        both = [path for path in {*seen.files, *found.files} if seen.covers(path) and found.covers(path)]
        assert [seen.files.get(path) for path in both] == [found.files.get(path) for path in both]


def outside_git(state):
    return {path: facts for path, facts in state.items() if ".git" not in path.split("/")}


def test_no_content_that_existed_before_an_undo_is_unreachable_after_it(small_limits, monkeypatch):
    for module in ("entries", "survey"):
        monkeypatch.setattr(f"miniagent.workspace.snapshots.{module}.MAX_FILE_BYTES", LARGE)
    examples = int(os.environ.get("MINIAGENT_TEST_UNDO_EXAMPLES", 25))
    run_state_machine_as_test(Machine, settings=settings(max_examples=examples, stateful_step_count=15))
