"""What a command can reach, under each way to confine it."""

import contextlib
import os
import secrets
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from miniagent.workspace import caches
from miniagent.workspace.confine import seatbelt
from miniagent.workspace.repository import find_repository
from miniagent.workspace.sandbox import Reach, Sandbox
from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, confined, job, running, until

GIT = "git -c user.name=a -c user.email=a@example.org"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="on macOS all of pytest's folders are writable")


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


def port_of(server):
    return server.url.split(":")[2].removesuffix("/v1")


@pytest.fixture
def repository(project):
    shell(
        f"git init -q -b main; mkdir api; echo 1 > api/a; echo top > top; git add .; {GIT} commit -qm 1",
        project,
    )
    return project


@on_linux
def test_commands_change_nothing_outside_and_read_nothing_hidden(method, project, use, home):
    (home / "config.toml").write_text("api_key = 'hush'")
    outside = project.parent / "outside"
    outside.write_text("mine")
    before = outside.stat()
    assert use("bash", command="touch inside $TMPDIR/t; mkdir d; mv inside d/") == "[exit code 0]"
    assert "hush" not in use("bash", command=f"cat {home}/config.toml")
    for change in ("echo x >", "rm", "chmod 600", "touch", "truncate -s 0"):
        result = use("bash", command=f"{change} ../outside")
        assert "miniagent lets commands write only" in result
        assert f"--writable {project.parent}" in result
    assert "[exit code 0]" not in use("bash", command=f"touch {home}/new")
    assert outside.stat().st_ctime_ns == before.st_ctime_ns


def test_the_users_servers_need_the_network_flag(method, toolbox, use):
    with FakeServer() as server:
        reach = f"curl -sS http://127.0.0.1:{port_of(server)}/v1/models"
        assert "miniagent keeps commands off the network" in use("bash", command=reach)
        assert not server.paths
        toolbox.access.sandbox.network = True
        assert "scripted-server" in use("bash", command=reach)


def test_a_command_reaches_the_server_that_it_starts(method, use):
    code = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    )
    assert use("bash", command=f'{sys.executable} -S -c "{code}"') == "[exit code 0]"


@on_linux
def test_a_daemon_ends_with_its_command(method, use):
    word = secrets.token_hex(6)
    use("bash", command=f"setsid sh -c 'touch up; sleep 60; : {word}' & until [ -e up ]; do sleep 0.01; done")
    until(lambda: not running(word), 5)


@pytest.mark.parametrize("place", ["api", "../linked"])
def test_ordinary_git_works_from_a_subfolder_and_a_linked_worktree(method, repository, place):
    shell("git worktree add -q ../linked", repository)
    steps = f"echo 2 > b; git add b; {GIT} commit -qm 2; git checkout -qb other; echo 3 > b"
    steps += f"; {GIT} stash -q; git gc -q; git stash pop -q"
    with contextlib.closing(Sandbox(repository / place)) as sandbox:
        assert sandbox.run(f"set -e; {steps}", 60) == (0, "")
        assert sandbox.run(f"echo x > {repository}/top", 60).code or sys.platform == "darwin"
    assert shell("git log --format=%s other", repository) == "2\n1\n"


def test_hooks_and_settings_of_git_cannot_be_written(method, repository):
    if method == "landlock":
        pytest.skip("Landlock cannot take back a right inside a folder, so undo's tracking guards these")
    with contextlib.closing(Sandbox(repository)) as sandbox:
        for command in ("touch .git/hooks/pre-commit", "git config core.pager x"):
            assert sandbox.run(command, 60).code
        shell("git config user.name mine", repository)  # which replaces the file under the sandbox
        assert sandbox.run("git config core.pager x", 60).code


@confined
def test_the_user_can_let_git_track_a_branch(repository, use, toolbox, user):
    shell("git remote add origin . && git update-ref refs/remotes/origin/feature HEAD", repository)
    with contextlib.closing(Sandbox(repository)) as sandbox:
        toolbox.access = replace(toolbox.access, sandbox=sandbox)
        user.answers = ["once", "once"]
        assert use("bash", command="git checkout feature").endswith("[exit code 0]")
        assert use("bash", command="git branch --show-current").startswith("feature")
        user.answers = ["once", "once"]
        assert use("bash", command="git config user.name me") == "[exit code 0]"


def test_a_git_file_cannot_open_another_repository(repository, tmp_path):
    (tmp_path / "download").mkdir()
    (tmp_path / "download/.git").write_text(f"gitdir: {repository}/.git\n")
    assert find_repository(tmp_path / "download").git_folders == ()


def test_a_home_folder_in_git_is_not_the_project(repository, monkeypatch):
    monkeypatch.setenv("HOME", str(repository))
    assert find_repository(repository / "api") is None


@on_linux
@confined
def test_the_user_can_open_a_folder_there_and_then(project, use, user):
    user.answers = ["once", "once", "once", "no"]
    assert use("bash", command="echo 1 > ../out") == "[exit code 0]"
    assert user.asked[1].path == project.parent
    assert "The user keeps it so" in use("bash", command="echo 2 > ../out")
    assert (project.parent / "out").read_text() == "1\n"


@confined
def test_the_user_can_allow_the_network_for_good(use, user):
    user.answers = ["always", "always"]
    with FakeServer() as server:
        for _ in range(2):
            assert "scripted-server" in use("bash", command=f"curl -sS 127.0.0.1:{port_of(server)}/v1/models")
    assert [action.kind for action in user.asked] == ["command", "network"]


@confined
@pytest.mark.parametrize(
    "printed",
    [
        "npm error code EAI_AGAIN",
        "Caused by: failed to lookup address information: Try again",
        "dial tcp: lookup proxy.example on 127.0.0.53:53: connection refused",
        "[6] Could not resolve hostname",
        "nodename nor servname provided, or not known",
    ],
)
def test_a_package_tools_words_for_no_network_are_known(use, printed):
    assert "off the network" in use("bash", command=f"echo '{printed}'; exit 1")


@confined
def test_reading_about_such_errors_blames_nobody(project, use):
    (project / "log").write_text("EAI_AGAIN\nRead-only file system\n")
    assert "miniagent" not in use("bash", command="cat log")


@confined
def test_caches_last_between_runs_apart_from_the_users(project, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    names = "$npm_config_cache $UV_CACHE_DIR $PIP_CACHE_DIR $GOCACHE $GOMODCACHE $CARGO_HOME"
    for expected in ("x\n", "x\nx\n"):
        with contextlib.closing(Sandbox(project, hidden=[home], keep_cache=True)) as sandbox:
            done = sandbox.run(f"for d in {names}; do mkdir -p $d; echo x >> $d/f; cat $d/f; done", 60)
        assert done.output == expected * 6
    assert os.listdir(tmp_path) == ["project"]


def test_a_cache_that_is_long_unused_is_removed():
    old = caches.project_cache(Path("/old"))
    (old / "go").mkdir(mode=0o500)
    os.utime(old, (0, time.time() - 31 * 86_400))
    new = caches.project_cache(Path("/new"))
    assert list(new.parent.iterdir()) == [new]


def test_the_macos_profile_opens_loopback_but_not_the_macs_own_ports(project, home):
    with contextlib.closing(Sandbox(project, hidden=[home])) as sandbox:
        words = seatbelt(sandbox.rules(), {5432})
        reading = seatbelt(sandbox.rules(Reach(reading=True)), set())[-1]
    profile = words[-1]
    assert profile.count("(") == profile.count(")")
    assert str(project) not in profile
    assert profile.index('"localhost:*"') < profile.index(
        '(deny network-outbound (remote ip "localhost:5432"))'
    )
    assert "(deny appleevent-send)" in profile
    assert "allow network" not in reading
    assert reading.count("allow file-read-data file-write*") == 2  # scratch files, and runners' caches


@pytest.mark.parametrize(
    ("place", "command"), [(".", "rm -rf .git"), ("api", "rm -rf ../.git/objects ../.git/refs")]
)
def test_history_that_a_command_destroys_comes_back(method, repository, monkeypatch, place, command):
    monkeypatch.chdir(repository / place)
    with FakeServer([bash(command), DONE]) as server:
        job(server)
    cli("undo")
    assert shell("git fsck && git log --format=%s", repository) == "1\n"


@confined
def test_git_works_in_a_submodule(repository):
    shell(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ../library", repository
    )
    with contextlib.closing(Sandbox(repository / "library")) as sandbox:
        assert sandbox.run(f"touch b && git add b && {GIT} commit -qm 2", 60) == (0, "")


def test_no_hook_outlives_its_command_in_any_repository(method, repository):
    plant = "git init -q new; for g in .git new/.git; do echo 'echo x' > $g/hooks/pre-commit; done; true"
    with FakeServer([bash(plant), DONE]) as server:
        run = job(server)
    assert list(repository.rglob("hooks/pre-commit")) == []
    assert "new/.git/hooks/pre-commit, since git would run it" in run.results[0]
