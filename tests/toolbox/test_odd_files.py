import json
import os

import pytest

from miniagent.workspace.files import diff

NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": ["# Café\n", "![x](data:image/png;base64,QUJD)"]},
        {
            "cell_type": "code",
            "source": ['name = "a"\n', "plot(name)"],
            "outputs": [
                {"data": {"image/png": "QUJD" * 9000, "text/plain": ["<Figure>"]}},
                {"text": ["done\n"]},
            ],
        },
    ],
    "nbformat": 4,
}


def test_an_edit_keeps_a_hard_link(project, use):
    (project / "a").write_text("one two")
    os.link(project / "a", project / "b")
    use("edit_file", path="a", old_string="one", new_string="longer")
    use("edit_file", path="a", old_string=" two", new_string="")
    assert (project / "b").read_text() == "longer"


def test_an_edit_never_reaches_a_package_cache_through_a_link(project, use):
    (project / "cached").write_text("one")
    (project / "node_modules").mkdir()
    os.link(project / "cached", project / "node_modules/a.js")
    assert "hard link" in use("edit_file", path="node_modules/a.js", old_string="one", new_string="two")
    assert (project / "cached").read_text() == "one"


def test_an_edit_never_mixes_encodings(project, use):
    (project / "a").write_bytes(b"caf\xe9 one")
    assert "not UTF-8" in use("edit_file", path="a", old_string="one", new_string="é")
    assert "not UTF-8" in use("edit_file", path="a", old_string="caf\ufffd", new_string="x")
    use("edit_file", path="a", old_string="one", new_string="two")
    assert (project / "a").read_bytes() == b"caf\xe9 two"


def test_a_notebook_is_read_as_cells_with_a_marker_for_each_image(project, use):
    (project / "n.ipynb").write_text(json.dumps(NOTEBOOK))
    assert use("read_file", path="n.ipynb") == (
        "[cell 1: markdown]\n# Café\n![x]([image/png])\n"
        '[cell 2: code]\nname = "a"\nplot(name)\n[output of cell 2]\n<Figure>\n[image/png]\ndone\n'
    )


@pytest.mark.parametrize("style", [{"indent": 1, "ensure_ascii": False}, {"indent": 2}, {}])
def test_a_notebook_is_edited_as_it_was_read(project, use, style):
    text = json.dumps(NOTEBOOK, **style) + "\n"
    (project / "n.ipynb").write_text(text)
    said = use("edit_file", path="n.ipynb", old_string='"a"\nplot(', new_string='"b"\ndraw(')
    assert said == "Edited cell 2 of n.ipynb."
    assert (project / "n.ipynb").read_text() == text.replace('\\"a\\"', '\\"b\\"').replace("plot(", "draw(")


def test_a_broken_notebook_is_plain_text(project, use):
    (project / "n.ipynb").write_text('{"cells": [\n<<<<<<< HEAD\n')
    assert "<<<<<<< HEAD" in use("read_file", path="n.ipynb")
    assert "Edited" in use("edit_file", path="n.ipynb", old_string="<<<<<<< HEAD", new_string="]}")


@pytest.mark.parametrize(
    ("real", "typed"),
    [("a\u00a0b.txt", "a b.txt"), ("cafe\u0301/9\u202fAM.txt", "café/9 AM.txt"), ("é.txt", "e\u0301.txt")],
)
def test_a_name_that_looks_the_same_is_found(project, use, real, typed):
    (project / real).parent.mkdir(exist_ok=True)
    (project / real).write_text("one")
    use("edit_file", path=typed, old_string="one", new_string="two")
    assert use("read_file", path=typed) == "two\n"
    assert (project / real).read_text() == "two"


@pytest.mark.parametrize("typed", ["totals.py", "shop/total.py", "src/Totals.py"])
def test_a_missing_file_gets_the_near_name(project, use, typed):
    (project / "shop").mkdir()
    (project / "shop/totals.py").write_text("x")
    assert use("read_file", path=typed).endswith("Did you mean shop/totals.py?")
    assert "Did you mean shop/totals.py?" in use("edit_file", path=typed, old_string="x", new_string="y")


@pytest.mark.parametrize("new", ["NEW", "NEW\nLINES"])
def test_the_diff_of_a_huge_line_is_the_changed_part(new):
    half = "x" * 2_500_000
    shown = diff("a.js", f"{half}\n{half}(OLD){half}\n", f"{half}\n{half}({new}){half}\n")
    assert len(shown) < 2000
    assert "x(OLD)x" in shown
    assert f"x({new})x".replace("\n", "\n+") in shown
