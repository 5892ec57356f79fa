"""What macOS needs, as far as Linux can show it. No profile is run here."""

import contextlib
import re
import shlex
import socket
import sys
import tempfile
import tomllib

import pytest
from packaging.requirements import Requirement

from miniagent.agent.launch import PORTS_UNKNOWN
from miniagent.workspace import confine
from miniagent.workspace.sandbox import Reach, Sandbox
from tests.fake_server import FakeServer
from tests.support import DONE, ROOT, job


@pytest.fixture
def sandbox(project):
    with contextlib.closing(Sandbox(project)) as sandbox:
        yield sandbox


def test_multiprocessing_finds_room_for_its_socket_under_a_long_tmpdir(project, tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 50)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    code = "from multiprocessing.connection import Listener; print(Listener().address)"
    with contextlib.closing(Sandbox(project)) as sandbox:
        finished = sandbox.run(f"{shlex.quote(sys.executable)} -S -c '{code}'", 60)
    assert finished.code == 0 and len(finished.output.strip()) < 104


def test_a_listing_of_ports_is_believed_only_if_it_shows_a_known_one(monkeypatch):
    opened, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address: opened.append(create(address)) or opened[-1])
    row = "tcp4  0  0  127.0.0.1.{}  *.*  LISTEN\n".format
    monkeypatch.setattr(confine, "_printed", lambda *words: row(5432) + row(opened[-1].getsockname()[1]))
    assert confine._ports_by_netstat() == {5432}
    for filtered in ("", row(5432)):
        monkeypatch.setattr(confine, "_printed", lambda *words, table=filtered: table)
        assert confine._ports_by_netstat() is None


def test_when_the_ports_are_not_known_all_are_closed_and_the_user_is_told(sandbox, monkeypatch):
    assert "(allow network-outbound (remote ip" not in confine.seatbelt(sandbox.rules(), None)[-1]
    monkeypatch.setattr("miniagent.agent.launch.confinement", lambda: "sandbox-exec")
    monkeypatch.setattr("miniagent.agent.launch.listening_ports", lambda: None)
    with FakeServer([DONE]) as server:
        assert PORTS_UNKNOWN in job(server).path.read_text()


def test_even_a_command_that_only_reads_may_keep_a_here_document(sandbox):
    profile = confine.seatbelt(sandbox.rules(Reach(reading=True)), set())[-1]
    allowed = "|".join(re.findall(r'\(allow file-write\* \(regex #"(.*?)"\)', profile))
    assert re.match(allowed, "/private/var/tmp/sh-thd-1760000000")
    assert not re.match(allowed, "/private/var/tmp/notes")
    assert '(deny process-exec (literal "/bin/launchctl"))' in profile


def test_a_command_is_stopped_without_an_empty_list_of_descriptors(sandbox, monkeypatch):
    sent, send = [], socket.send_fds
    monkeypatch.setattr(socket, "send_fds", lambda line, data, fds: (sent.append(fds), send(line, data, fds)))
    assert sandbox.run("sleep 60", 0.05).code != 0
    assert sent and all(sent)


def requirement(name):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return next(one for one in map(Requirement, listed) if one.name == name)


@pytest.mark.parametrize(
    ("system", "release", "wanted"),
    [
        ("darwin", "22.6.0", False),
        ("darwin", "23.0.0", True),
        ("darwin", "25.2.0", True),
        ("linux", "6.1.0-13-arm64", False),
    ],
)
def test_mlx_is_required_only_where_it_can_be_installed(system, release, wanted):
    machine = {"sys_platform": system, "platform_machine": "arm64", "platform_release": release}
    assert requirement("mlx-lm").marker.evaluate(machine) == wanted


def test_pydantic_is_new_enough_for_the_editors_protocol():
    assert "2.10.3" not in requirement("pydantic").specifier
