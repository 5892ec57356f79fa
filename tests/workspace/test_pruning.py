import os
import time

from miniagent.workspace.snapshots.entries import object_id
from tests.workspace.jobs import Talk, sh

DAY = 86_400


def test_old_task_copies_and_stores_go_and_nothing_else_does(project, home):
    names = "work/old work/in-use work/new snapshots/old snapshots/format-1 traces undone/old"
    sh(f"mkdir -p {names}; touch snapshots/old/used traces/t.jsonl undone/old/a work/in-use/a", home)
    for path in home.rglob("*"):
        os.utime(path, (time.time() - 31 * DAY,) * 2)
    sh("echo edited > work/in-use/a; touch work/new", home)
    Talk(project).job("true")
    assert [name for name in names.split() if not (home / name).exists()] == ["work/old", "snapshots/old"]


def test_old_snapshots_go_and_recent_ones_stay_whole(project, talk, monkeypatch):
    now = time.time()
    sh("echo first > a; echo constant > b")
    talk.job("echo second > a")
    monkeypatch.setattr(time, "time", lambda: now + 20 * DAY)
    talk.job("echo third > a; rm b")
    monkeypatch.setattr(time, "time", lambda: now + 40 * DAY)
    Talk(project).job("true")
    assert not talk.changes.snapshots.store.sql(
        "SELECT 1 FROM objects WHERE id = ?", object_id("blob", b"first\n")
    )
    assert talk.undo().complete
    assert sh("cat a b") == "second\nconstant\n"
    assert "pruned as old" in talk.undo().left["."].why
