import os
import tracemalloc

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from miniagent.toolbox.edit_plan import plan_edit


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"def f():\r\n\treturn 1\r\nx = 2\n", "def f():\n    return 1", "def f():\n    y = 0\n    return 2",
         b"def f():\r\n\ty = 0\r\n\treturn 2\r\nx = 2\n"),
        (b"\xef\xbb\xbfa = 1  \nb = 2", "a = 1\nb = 2", "a = 1\nb = 3", b"\xef\xbb\xbfa = 1  \nb = 3"),
        (b"caf\xe9 = 1\nb = 2\n", "b = 2", "b = 3", b"caf\xe9 = 1\nb = 3\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nd", b"a\r\nb\nd\r\n"),
    ],
)  # fmt: skip
def test_an_edit_keeps_the_files_style_and_mode(project, use, before, old, new, after):
    (path := project / "a.py").write_bytes(before)
    path.chmod(0o751)
    assert use("edit_file", path="a.py", old_string=old, new_string=new).startswith("Edited")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o751)
    assert os.listdir(project) == ["a.py"]


@given(st.text("ab \t\r\n"), st.text("ab \t\r\n"), st.text("xy", min_size=1))
def test_an_edit_changes_only_its_own_bytes(head, tail, new):
    assume(not head.endswith("\r"))
    assert plan_edit("a", f"{head}MARK{tail}", "MARK", new).text == head + new + tail


@pytest.mark.parametrize(
    ("old", "said"),
    [("x = 1", "more than once (lines 1 and 3)"), ("total = prize * 2", "total = price * 2"), ("", "exists")],
)
def test_an_unclear_edit_changes_nothing(project, use, old, said):
    (project / "a.py").write_text(text := "x = 1\ntotal = price * 2\nx = 1\n")
    assert said in use("edit_file", path="a.py", old_string=old, new_string="y")
    assert (project / "a.py").read_text() == text


def test_an_empty_old_string_creates(project, use):
    assert use("edit_file", path="new/a.py", old_string="", new_string="x\n") == "Created new/a.py."
    assert (project / "new/a.py").read_text() == "x\n"


def test_work_saved_while_the_question_waits_is_not_destroyed(project, toolbox, use):
    (path := project / "a.py").write_text("x = 1\n")
    toolbox.access.user.preview = lambda call, action: path.write_text("x = 1\nmine = 2\n")
    assert "changed while" in use("edit_file", path="a.py", old_string="x = 1", new_string="x = 3")
    assert path.read_text() == "x = 1\nmine = 2\n"


@pytest.mark.parametrize("path", ["../outside.txt", "link.txt", "folder/outside.txt", "{parent}/outside.txt"])
def test_file_tools_stay_inside(project, use, path):
    (outside := project.parent / "outside.txt").write_text("private")
    (project / "link.txt").symlink_to(outside)
    (project / "folder").symlink_to(project.parent)
    path = path.format(parent=project.parent)
    assert "outside the project" in use("read_file", path=path)
    assert "outside the project" in use("edit_file", path=path, old_string="private", new_string="x")
    assert outside.read_text() == "private"


def test_the_runs_archive_is_read_only_and_git_is_not_edited(toolbox, use):
    kept = toolbox.access.archive.keep("out.txt", "whole")
    assert use("read_file", path=kept).strip() == "whole"
    assert "outside" in use("edit_file", path=kept, old_string="whole", new_string="x")
    assert "belongs to git" in use("edit_file", path=".git/config", old_string="", new_string="x")


def test_a_long_file_is_read_in_windows(project, use):
    (project / "a.txt").write_text("".join(f"line {n}\n" for n in range(1, 3001)))
    assert (
        use("read_file", path="a.txt", offset=5, limit=2)
        == "line 5\nline 6\n[lines 5-6 of 3000; continue with offset=7]"
    )
    text = use("read_file", path="a.txt")
    assert len(text) <= 8000
    assert "of 3000; continue" in text


def test_what_is_not_text_is_named(project, use):
    (project / "a.bin").write_bytes(bytes(range(256)))
    os.mkfifo(project / "pipe")
    for path, said in {
        "a.bin": "binary",
        "pipe": "not a regular file",
        ".": "is a folder",
        "no": "not exist",
    }.items():
        assert said in use("read_file", path=path)


def test_a_50_mb_line_is_read_in_bounded_memory(project, use):
    (project / "big.json").write_bytes(b"x" * 50_000_000)
    tracemalloc.start()
    text = use("read_file", path="big.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(text) <= 8000
    assert "line 1 is cut here" in text
    assert peak < 8 * 2**20
    assert "over this tool's limit" in use("edit_file", path="big.json", old_string="x", new_string="y")
