import os

import pytest

from tests.workspace.jobs import Talk, sh

START = "git init -qb main .; mkdir sub; echo 1 > sub/a; git add .; git commit -qm one; git branch side"
FACTS = "git fsck --no-dangling; git for-each-ref; git symbolic-ref HEAD; git status --short; git stash list"


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git",
        "rm -rf .git; git init -q .",
        "tar czf git.tgz .git; rm -rf .git",
        "mv .git old",
        "chmod -R u+w .git; find .git/objects -type f -exec truncate -s 0 {} +",
        "git checkout -q --orphan x; git branch -D main side;"
        "git reflog expire --expire=now --all; git gc --prune=now",
        "echo 2 > sub/a; git commit -qam two; git checkout -q side; echo 3 > sub/a; git stash",
        "echo 2 > b; git add b",
    ],
)
def test_a_repository_comes_back(talk, command):
    sh(START)
    before = sh(FACTS)
    talk.job(command)
    talk.reopen()
    assert talk.undo().complete
    assert sh(FACTS) == before
    assert talk.redo().complete
    assert talk.undo().complete
    assert sh(FACTS) == before


def test_the_repository_around_a_subfolder_or_a_worktree_comes_back(project):
    sh(f"{START}; git worktree add -q ../linked side")
    before = sh(FACTS)
    for root in (project / "sub", project.parent / "linked"):
        talk = Talk(root)
        talk.job(f"git commit -q --allow-empty -m two; rm -rf {project}/.git")
        assert "Undo brings it back" in talk.notices[0]
        talk.reopen()
        assert talk.undo().complete
        assert sh(FACTS) == before


def test_a_nested_repository_comes_back_and_a_new_one_goes(project, talk):
    sh(f"mkdir lib; cd lib; {START}")
    before = sh(FACTS, project / "lib")
    talk.job("git clone -q lib copy; rm -rf lib")
    report = talk.undo()
    assert report.removed == ["copy/.git/", "copy/sub/a"]
    assert os.listdir(project) == ["lib"]
    talk.job("true")
    assert not [notice for notice in talk.notices if "has gone" in notice]
    assert sh(FACTS, project / "lib") == before


def test_git_status_is_no_change(talk):
    sh(START)
    talk.job("echo 2 > sub/a; git add .", name="First.")
    talk.job("touch -d 2001-01-01 sub/a; git status")
    sh("touch -d 2002-01-01 sub/a; git status")
    report = talk.undo()
    assert report.job == "First."
    assert report.complete
    assert sh("git status --short") == ""


def test_the_users_later_commit_stays(talk):
    sh(START)
    talk.job("git commit -q --allow-empty -m agent")
    sh("git commit -q --allow-empty -m user")
    assert talk.undo().left[".git/"].why == "git has been used there since"
    assert sh("git log --format=%s") == "user\nagent\none\n"


def test_a_lost_history_is_handed_over_when_the_user_has_begun_another(talk):
    sh(START)
    talk.job("rm -rf .git")
    sh("git init -q .; git commit -q --allow-empty -m new")
    copy = talk.undo().left[".git/"].copy
    assert sh(f"git --git-dir {copy} log --format=%s") == "one\n"
    assert sh("git log --format=%s") == "new\n"


def test_a_repository_removed_between_steps_is_handed_over(talk):
    sh(START)
    talk.job("true")
    sh("rm -rf .git")
    talk.changes.close()
    assert sh(f"git --git-dir {talk.notices[0].split()[-1]} log --format=%s") == "one\n"


def test_a_large_pack_comes_back(project, talk):
    sh(f"{START}; echo x > .git/objects/pack/big.keep; truncate -s 40M .git/objects/pack/big.keep")
    talk.job("rm -rf .git")
    assert talk.undo().complete
    assert (project / ".git/objects/pack/big.keep").stat().st_size == 40 * 2**20


def test_hooks_and_programs_of_nested_and_new_repositories_are_taken_back(project, talk):
    sh("git init -q old; echo mine > old/.git/hooks/pre-push; git -C old config core.editor vi")
    talk.job(
        "git init -q new; echo x > new/.git/hooks/pre-commit; echo x > old/.git/hooks/pre-push;"
        "git -C new config core.fsmonitor x; git -C new config user.name kept;"
        "git -C old config core.editor x",
        "mv old moved",
    )
    assert not (project / "new/.git/hooks/pre-commit").exists()
    assert (project / "moved/.git/hooks/pre-push").read_text() == "mine\n"
    assert sh("git -C moved config core.editor; git -C new config --get-regexp 'fsmonitor|user'") == (
        "vi\nuser.name kept\n"
    )
    assert "new/.git/hooks/pre-commit" in talk.notices[0]
    assert len(talk.notices) == 1
