"""Trends that the recorded projects do not show. These runs are made up."""

import pytest

from miniagent.structure.runs import Case, Place, Run, trend


def failing(name="a", line=5, message="1 != 2", verdict="failed", **more):
    place = Place("test.py", line, name)
    return Case(name, verdict, place, (place,), message, **more)


def run(*cases, passed=3, finished=True):
    return Run("pytest", cases, passed, finished=finished)


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("<Cart at 0x7f1aba5a43f0>", "<Cart at 0x10a2c4d90>"),
        ("took 1.52s", "took 0.9s"),
        ("no /tmp/pytest-of-a/pytest-3/x", "no /tmp/pytest-of-a/pytest-4/x"),
        ("no tmpa1b2c3_d", "no tmpzz91k0qq"),
        ("{'a', 'b'} != {'c'}", "{'b', 'a'} != {'c'}"),
        ("expected at src/lib.rs:8:4", "expected at src/lib.rs:10:4"),
    ],
)
def test_noise_makes_no_difference(before, now):
    assert trend(run(failing(message=now)), [run(failing(message=before))], []) == "same"


@pytest.mark.parametrize(
    ("now", "moved", "expected"),
    [
        (run(failing(message="3 != 2")), [], "same_place"),
        (run(failing(line=6)), [], "moved_on"),
        (run(failing(line=4)), [], "worse"),
        (run(failing(line=4)), ["test.py"], "same"),
        (run(failing(line=4)), ["package/test.py"], "same"),
        (run(failing(verdict="crashed")), [], "worse"),
        (run(failing(line=6, verdict="crashed")), [], "moved_on"),
        (run(failing(), failing("b"), passed=2), [], "worse"),
        (run(failing(), failing("new")), ["test.py"], "changed"),
        (run(failing("b")), [], "moved_on"),
        (run(failing(later=(failing(line=9),))), [], "worse"),
        (run(Case("a", "skipped")), [], "changed"),
        (run(), [], "changed"),  # the test was deleted
    ],
)
def test_after_one_wrong_result(now, moved, expected):
    assert trend(now, [run(failing())], moved) == expected


def test_a_failure_that_a_panic_hides_may_have_been_cured():
    def cut_short(line):
        return run(failing("b", line, verdict="crashed"), passed=None, finished=False)

    before = run(failing(), passed=None)
    assert trend(cut_short(2), [before], []) == "worse"
    assert trend(cut_short(9), [before], []) == "changed"
