"""A conversation's changes with no model: each step is a shell command or a function."""

import os
import subprocess

from miniagent.history.events import Added
from miniagent.workspace.undo import Changes
from tests.support import user

GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
GIT |= {f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def sh(command, cwd=None):
    done = subprocess.run(
        ["sh", "-ec", command], cwd=cwd, env=os.environ | GIT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def state(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, _contents(path)) for path in folder.rglob("*")
    }


def _contents(path):
    if path.is_symlink():
        return os.readlink(path)
    return path.read_bytes() if path.is_file() else None


class Talk:
    def __init__(self, root):
        self.root, self.events = root, []
        self.changes = Changes(root, self.record)

    def record(self, event):
        self.events.append(event)
        self.changes.apply(event)

    def reopen(self):
        """As a new process would find it."""
        self.changes.close()
        self.changes = Changes(self.root, self.record, self.events)
        self.changes.recover()

    def job(self, *commands, name="Job."):
        self.record(Added(message=user(name)))
        for command in commands:
            with self.changes.track(None):
                sh(command, self.root)

    def undo(self):
        return self.changes.carry_out("undo")

    def redo(self):
        return self.changes.carry_out("redo")

    @property
    def notices(self):
        return [event.text for event in self.events if event.type == "notice"]
