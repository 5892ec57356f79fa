import errno
import gzip
import os

import pytest

from miniagent.workspace.files import write_keeping_links
from miniagent.workspace.reports import NetChange
from tests.workspace.jobs import Talk, sh, state

BIG = "echo data > big; truncate -s 40M big"
IGNORED = "echo data/ > .gitignore; mkdir data; for n in 1 2 3 4 5; do echo $n > data/$n; done"


@pytest.mark.parametrize(
    ("start", "command"),
    [
        ("mkdir -m 700 private; echo x > private/a; mkdir -p empty/inner", "rm -r private empty"),
        ("mkdir d; echo x > d/a; echo y > f", "rm -r d f; echo z > d; mkdir f; touch f/new"),
        ("mkdir d real; echo x > d/a; echo y > real/a", "rm -r d; ln -s real d"),
        ("mkdir d; echo x > d/a", "chmod -R a-w d; mkdir -p ro/in; touch ro/in/a; chmod -R a-w ro"),
        ("printf x > \"$(printf 'caf\\351\\nb')\"", "rm caf*"),
        ("mkdir Dir; echo x > Dir/a; echo y > name", "mv Dir dir; mv name NAME"),
        ("echo a > a; echo b > b", "ln -f b a"),
        (BIG, "mkdir moved; mv big moved/"),
        ("echo x > a", "truncate -s 40M a new"),
        (IGNORED, "mv data .venv"),
        ("true", "mkdir node_modules; touch node_modules/1 node_modules/2 node_modules/3 node_modules/4"),
        ("mkdir venv; echo x > venv/a", "touch venv/1 venv/2 venv/3"),
        ("mkdir d; for n in 1 2 3 4 5; do echo $n > d/$n; done", "echo d/ > .gitignore; rm d/1"),
        ("echo out/ > .gitignore; mkdir out; echo x > out/a", "gzip out/a"),
        ("seq 1100 | xargs touch", "rm 7; echo x > 8; touch new"),
    ],
)
def test_undo_and_redo_are_exact(project, talk, small_limits, start, command):
    sh(start)
    before = state(project)
    talk.job(command)
    after = state(project)
    talk.reopen()
    for _ in range(2):
        assert talk.undo().complete
        assert state(project) == before
        assert talk.redo().complete
        assert state(project) == after


def test_what_may_be_the_only_copy_stays(project, talk):
    sh(BIG)
    talk.job("echo x > earlier", "gzip -1 big", "mv big.gz last.gz")
    report = talk.undo()
    assert report.removed == ["earlier"]
    assert {path: left.why for path, left in report.left.items()} == {
        "big": "the job removed it, and it was not stored, being over 32 MB or unreadable",
        "last.gz": "it may be the only copy of big",
    }
    assert gzip.decompress((project / "last.gz").read_bytes()).startswith(b"data\n")


def test_a_file_taken_out_of_an_unstored_folder_is_kept(project, talk, small_limits):
    sh(IGNORED)
    talk.job("mv data/1 one")
    report = talk.undo()
    assert list(report.left) == ["data/"]
    assert (report.kept_in / "one").read_text() == "1\n"


@pytest.mark.parametrize(("start", "command"), [(IGNORED, "echo x > data/3"), (BIG, "truncate -s 1 big")])
def test_a_job_that_changed_only_what_is_not_stored_is_still_the_one_named(
    project, talk, small_limits, start, command
):
    sh(start)
    talk.job("echo x > a", name="First.")
    talk.job(command, name="Second.")
    report = talk.undo()
    assert report.job == "Second."
    assert not report.complete
    assert (project / "a").exists()


def test_an_edit_is_undone_even_in_an_unstored_folder_and_through_a_hard_link(project, talk, small_limits):
    sh(f"{IGNORED}; ln data/1 other")
    talk.job()
    with talk.changes.track(project / "data/1"):
        write_keeping_links(project / "data/1", b"edited")
        (project / "saved").write_text("by the user, meanwhile")
    report = talk.undo()
    assert report.complete
    assert report.restored == ["data/1"]
    assert (project / "other").read_text() == "1\n"
    assert (project / "saved").exists()


def test_a_file_saved_while_a_command_ran_is_never_gone(project, talk):
    talk.job()
    with talk.changes.track(None):
        (project / "saved").write_text("mine")
    assert talk.changes.plan("undo").in_doubt
    assert (talk.undo().kept_in / "saved").read_text() == "mine"
    talk.redo()
    assert (project / "saved").read_text() == "mine"


def test_another_sessions_changes_are_not_the_jobs(project, talk):
    other = Talk(project)
    talk.job()
    with talk.changes.track(None):
        other.job("echo theirs > b")
        sh("echo ours > a")
    assert talk.undo().complete
    assert os.listdir(project) == ["b"]
    assert other.undo().removed == ["b"]


def test_the_users_work_between_steps_stays(project, talk):
    talk.job("mkdir d; echo 1 > d/a; echo 1 > b")
    sh("echo mine >> b; echo mine > d/c")
    with talk.changes.track(None):
        sh("echo 2 >> b")
    report = talk.undo()
    assert report.removed == ["d/a"]
    assert list(report.left) == ["b"]


def test_undo_never_writes_through_a_link(project, talk, tmp_path):
    sh("mkdir d ../elsewhere; echo old > d/a")
    talk.job("rm d/a")
    sh("rmdir d; ln -s ../elsewhere d")
    assert list(talk.undo().left) == ["d/a"]
    assert os.listdir(tmp_path / "elsewhere") == []


def test_on_a_full_disk_undo_changes_nothing_and_can_be_tried_again(project, talk, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    sh("echo old > a")
    talk.job("echo new > a; echo new > b")
    after = state(project)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.copyfileobj", full)
        patch.setattr("shutil.move", full)
        assert {left.why for left in talk.undo().left.values()} == {"No space left on device"}
    assert state(project) == after
    assert talk.undo().complete
    assert (project / "a").read_text() == "old\n"


def test_a_step_that_could_not_be_stored_is_named_and_no_earlier_job_is_undone(project, talk):
    talk.job("echo x > a", name="First.")
    talk.changes.snapshots.store.sql("PRAGMA max_page_count = 1")
    talk.job("head -c 100000 /dev/urandom > b", name="Second.")
    report = talk.undo()
    assert report.job == "Second."
    assert "disk is full" in report.left["."].why
    assert "Undo is off" in talk.notices[0]
    assert (project / "a").exists()


def test_snapshots_start_again_when_their_folder_is_deleted(project, talk, home):
    talk.job("echo 1 > a")
    sh(f"rm -r {home}/snapshots")
    talk.job("echo 2 > a")
    assert talk.undo().complete
    assert (project / "a").read_text() == "1\n"


def test_the_net_change_is_the_disk_against_the_first_snapshot(talk):
    sh("echo 1 > a; echo 1 > reverted; echo 1 > theirs")
    assert talk.changes.since_start() == []
    talk.job("echo 2 >> a; echo 2 > reverted")
    sh("echo 1 > reverted; rm theirs")
    assert talk.changes.since_start() == [
        NetChange("a", "changed", True, (1, 0)),
        NetChange("theirs", "removed", False, (0, 1)),
    ]


def test_edits_and_commands_see_the_users_changes_before_them(project, talk):
    sh("mkdir d; echo 1 > d/a; echo 1 > b")
    talk.job("true")
    sh("echo 2 > d/a; echo 2 > b")
    before = state(project)
    for name in ("d/a", "d/new/deep/c"):
        with talk.changes.track(project / name):
            write_keeping_links(project / name, b"3")
    with talk.changes.track(None):
        sh("echo 3 > b")
    assert talk.undo().complete
    assert state(project) == before
