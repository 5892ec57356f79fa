"""Which files the index holds, and how it divides them."""

import os
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.finder import Index, Unit, cache, from_words, own_files
from miniagent.finder.terms import whole_term
from miniagent.finder.units import divide
from miniagent.structure.code import definitions
from miniagent.workspace.own_command import index_folder
from tests.finder.projects import write


def test_only_the_projects_own_text_files_are_held(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MINIAGENT_HOME", str(project / "data"))
    left_out = ["out/a.py", "a.log", "src/made.py", ".env", "server.pem", "secrets.json", "data/trace.jsonl"]
    left_out += ["node_modules/a.js", ".git/config", "yarn.lock", "hidden/a.py"]
    write(project, dict.fromkeys([*left_out, "src/a.py", "keep.log", "notes.xyz"], "some words"))
    rules = "\ufeffout/\r\n!\r\n*.log\r\n!keep.log\r\n"
    write(project, {".gitignore": rules, "src/.gitignore": "made.py", "picture.bin": "some\0words"})
    write(project, {"bundle.js": "some(words);" * 1000})
    write(tmp_path, {"outside/b.py": "some words"})
    (project / "link.py").symlink_to(tmp_path / "outside/b.py")
    (project / "linked").symlink_to(tmp_path / "outside")
    os.mkfifo(project / "pipe.py")
    index = Index(project, [project / "hidden"])
    assert sorted(index.paths) == ["keep.log", "notes.xyz", "src/a.py"]
    assert index.units(".env") == index.units("link.py") == []


def test_the_repositorys_rules_hold_in_a_folder_of_it(project):
    subprocess.run(["git", "init", "-q"], check=True)
    write(project, {".gitignore": "/web/made.js", ".git/info/exclude": "mine.js"})
    write(project, dict.fromkeys(["web/made.js", "web/mine.js", "web/app.js"], "words"))
    assert Index(project / "web").paths == ["app.js"]
    write(project, {".gitignore": "web/"})
    assert "app.js" in Index(project / "web").paths


def test_a_refresh_sees_what_has_changed(project):
    write(project, {"a.py": "def first(): pass\n", "b.py": "def gone(): pass\n"})
    index = Index(project)
    assert index.units("a.py") == [Unit("a.py", 1, 1, "first")]
    write(project, {"a.py": "class A:\n    def second(self): pass\n"})
    (project / "b.py").unlink()
    index.refresh()
    assert index.holding(whole_term("first")) == index.holding(whole_term("gone")) == {}
    assert index.holding(whole_term("second")) == {"a.py": 1}
    assert index.units("a.py") == [Unit("a.py", 1, 1, "A"), Unit("a.py", 2, 2, "A.second")]


def test_the_cache_is_used_and_may_be_damaged(project, monkeypatch):
    write(project, {"a.py": "def parse_date(): pass\n" + "# filler\n" * 40_000})
    files = Index(project).files
    stored = index_folder(project) / cache.FILE
    assert list(project.iterdir()) == [project / "a.py"]
    assert b"parse_date" not in stored.read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(Index, "_count")
        assert Index(project).files == files
    stored.write_bytes(stored.read_bytes()[:40])
    assert Index(project).files == files


@pytest.mark.parametrize("cause", ["home folder", "over 2 files"])
def test_a_huge_folder_is_refused(project, monkeypatch, cause):
    write(project, {f"{name}.py": "def parse_date(): pass" for name in "abc"})
    if cause == "home folder":
        monkeypatch.setenv("HOME", str(project))
    else:
        monkeypatch.setattr(own_files, "MAX_ENTRIES", 2)
    index = Index(project)
    assert not from_words(index, "parse_date")
    assert cause in index.refusal


def test_nobody_waits_long_for_a_slow_folder(project, monkeypatch):
    write(project, {"a.py": "words"})
    gate, count = threading.Event(), Index._count
    monkeypatch.setattr(Index, "_count", lambda *arguments: gate.wait() and count(*arguments))
    index = Index(project)
    index.refresh(patience=0)
    assert index.is_busy and index.paths == []
    gate.set()
    index.refresh(patience=None)
    assert index.paths == ["a.py"]


PIECES = [
    "class A:",
    "    def f(self):",
    "        return 1",
    "def g():",
    "    x = 1",
    "",
    "y = 2",
    "@mark",
    "(",
]


@given(st.lists(st.sampled_from(PIECES), max_size=120))
def test_each_line_with_text_is_in_one_unit(lines):
    units = divide("a.py", lines, definitions("a.py", "\n".join(lines)))
    covered = [number for unit in units for number in range(unit.first, unit.last + 1)]
    assert covered == sorted(set(covered))
    assert set(covered) >= {number for number, line in enumerate(lines, 1) if line}
