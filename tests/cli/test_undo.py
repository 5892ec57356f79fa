import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pexpect

from tests.fake_server import FakeServer
from tests.support import DONE, MINIAGENT, Run, bash, cli, edit, job, text_of, until
from tests.workspace.jobs import sh


def state(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_undo_restores_edits_and_shell_changes_exactly(project):
    (project / "a.txt").write_bytes(b"one\r\ntwo\xff")
    (project / "run.sh").write_text("x")
    (project / "run.sh").chmod(0o750)
    (project / "link").symlink_to("a.txt")
    (project / ".gitignore").write_text("*.env\n")
    (project / "my.env").write_text("kept")
    before = state(project)
    shell = bash("rm run.sh link; echo no > my.env; mkdir -p new/deep; touch new/deep/b")
    with FakeServer([edit("a.txt", "one", "1"), shell, DONE]) as server:
        job(server)
    assert state(project) != before
    after = state(project)
    assert cli("undo").exit_code == 0
    assert state(project) == before
    assert "nothing to undo" in cli("undo").output
    assert cli("redo").exit_code == 0
    assert state(project) == after
    assert "nothing to redo" in cli("redo").output


def test_undo_leaves_the_users_later_work_and_says_so(project):
    for name in ("a", "b"):
        (project / name).write_text("old")
    with FakeServer([edit("a", "old", "new"), edit("b", "old", "new"), DONE]) as server:
        job(server)
    (project / "b").write_text("mine")
    (project / "c").write_text("mine")
    result = cli("undo")
    assert [(project / name).read_text() for name in "abc"] == ["old", "mine", "mine"]
    assert result.exit_code == 1
    earlier = re.search(r"left b: it has changed since\. The other version is (.*)", result.output)[1]
    assert Path(earlier).read_text() == "old"


def test_undo_goes_back_job_by_job_and_tells_the_model(project):
    (project / "a").write_text("0")
    with FakeServer([edit("a", "0", "1"), DONE, edit("a", "1", "2"), DONE, DONE]) as server:
        job(server)
        Run("-p", "More.", "--yes", command="resume")
        cli("undo")
        assert (project / "a").read_text() == "1"
        Run("-p", "What now?", "--yes", command="resume")
    assert "[undo] The user took back your last changes to: a\n" in text_of(server.requests[-1])
    cli("undo")
    assert (project / "a").read_text() == "0"


def test_the_users_git_state_is_untouched(project):
    (project / "a").write_text("old")
    subprocess.run("git init -q . && git add a", shell=True, check=True)
    before = state(project)
    with FakeServer([edit("a", "old", "new"), DONE]) as server:
        job(server)
    cli("undo")
    assert state(project) == before


def test_undo_needs_no_git(project, monkeypatch, tmp_path):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with FakeServer([edit("a", "", "new"), DONE]) as server:
        run = job(server)
    assert run.code == 0
    assert cli("undo").exit_code == 0
    assert not (project / "a").exists()


def play(*replies, options=(), text="Fix the bug."):
    with FakeServer([*replies, DONE]) as server:
        return job(server, *options, text=text)


def test_undo_says_what_it_did_and_where_things_went_and_diff_shows_it_first(project):
    (project / "a").write_text("\tone\n")
    play(edit("a", "one", "two"), bash("echo new > b"))
    assert cli("diff").output == (
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-\tone\n+\ttwo\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n"
    )
    *lines, last = cli("undo").output.splitlines()
    assert lines == ['Undo of "Fix the bug.":', "  restored a", "  removed b"]
    kept = Path(last.removeprefix("What was removed or overwritten is kept in "))
    assert {path.name: path.read_text() for path in kept.iterdir()} == {"a": "\ttwo\n", "b": "new\n"}
    assert "has changed no file" in cli("diff").output


def test_at_a_terminal_a_doubtful_plan_is_shown_first(project):
    play(bash("touch $(echo B | tr A-Z a-z)"))
    child = pexpect.spawn(MINIAGENT[0], [*MINIAGENT[1:], "undo"], encoding="utf-8", timeout=60)
    child.expect("remove b.*No command names b.*Go ahead")
    child.sendline("n")
    child.expect(pexpect.EOF)
    assert child.wait() == 1
    assert (project / "b").exists()


def test_what_the_user_does_after_a_kill_stays(project):
    (project / "mine").write_text("old")
    with FakeServer([bash("echo job > made; sleep 60")]) as server:
        command = [*MINIAGENT, "run", "-p", "Go.", "--yes", "--base-url", server.url]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            until(lambda: (project / "made").exists() and (project / "made").read_text())
            time.sleep(0.05)
            run.kill()
    time.sleep(0.3)
    (project / "mine").write_text("edited")
    (project / "new").write_text("written")
    play(bash("sleep 0.2"))
    said = cli("undo").output
    assert {path.name: path.read_text() for path in project.iterdir()} == {"mine": "edited", "new": "written"}
    assert "left mine: it changed after the job was killed" in said


def test_jobs_of_several_conversations_are_undone_newest_first(project):
    first = play(edit("a", "", "1"), text="First.")
    play(edit("b", "", "2"), text="Second.")
    with FakeServer([DONE]) as server:
        Run(first.path, "-p", "A question.", "--yes", "--base-url", server.url, command="resume")
    said = [cli(command).output.splitlines()[0] for command in ("undo", "undo", "redo", "redo")]
    assert said == ['Undo of "Second.":', 'Undo of "First.":', 'Redo of "First.":', 'Redo of "Second.":']


def test_undo_follows_a_renamed_project_and_no_other_folder(project, monkeypatch):
    (project / "a").write_text("old")
    (project / "b").write_text("old")
    play(bash("rm a"))
    project.rename(renamed := project.with_name("renamed"))
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    assert f"The last job was in {project}, which is gone" in cli("undo").output
    assert cli("undo", "--cwd", renamed).exit_code == 0
    assert (renamed / "a").read_text() == "old"


def test_deleted_snapshots_are_named_as_the_cause(project, home):
    play(edit("a", "", "new"))
    shutil.rmtree(home / "snapshots")
    result = cli("undo")
    assert result.exit_code == 1
    assert "they were deleted, or pruned" in result.output
    assert (project / "a").exists()


def test_a_trace_inside_the_project_is_no_change_of_the_jobs(project):
    run = play(bash("echo new > a"), options=("--trace", project / "t.jsonl"))
    assert cli("undo").exit_code == 0
    assert os.listdir(project) == ["t.jsonl"]
    assert cli("replay", run.path).exit_code == 0


def test_a_job_whose_trace_is_gone_is_not_passed_over(project):
    play(edit("a", "", "earlier"))
    play(edit("b", "", "later"), options=("--trace", project / "t.jsonl")).path.unlink()
    cli("diff")
    result = cli("undo")
    assert result.exit_code == 1
    assert "t.jsonl is gone" in result.output
    assert (project / "a").exists()


def test_a_confined_command_cannot_lose_the_history(project):
    sh("git init -q .; echo 1 > a; git add a; git commit -qm one")
    play(bash("rm -rf .git"))
    assert cli("undo").exit_code == 0
    assert sh("git log --format=%s; git status --short") == "one\n"
