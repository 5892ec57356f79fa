import pytest

from miniagent.agent.check_trend import trend_of


def unittest(line, error="AssertionError: 1 != 2"):
    return (
        f'Traceback (most recent call last):\n  File "/usr/lib/runpy.py", line 9, in run\n'
        f'  File "test_a.py", line {line}, in test\n  File "a.py", line {40 - line}, in f\n{error}\n'
    )


def pytest_(line, error="AssertionError: 1 != 2"):
    return f"____ test_a ____\n>   assert f() == 2\nE   {error}\n\ntests/test_a.py:{line}: \n"


def go(line, error="got 1, want 2"):
    return f"--- FAIL: TestA (0.00s)\n    a_test.go:{line}: {error}\n"


def jest(line, error="Received: 1"):
    return f"  ● a › adds\n    {error}\n    at f (a.py:3:9)\n    at Object.test (src/a.test.js:{line}:5)\n"


@pytest.mark.parametrize("report", [unittest, pytest_, go, jest])
@pytest.mark.parametrize(
    ("before", "now", "trend"),
    [
        ([10], [10], "same"),
        ([10], [11], "moved_on"),
        ([10, 20], [20], "moved_on"),
        ([3], [10, 20, 30], "moved_on"),  # an import that failed now works
        ([10, 20], [5, 21], "moved_on"),  # something was gained too
        ([10], [9], "worse"),
        ([10], [10, 20], "worse"),
    ],
)
def test_it_goes_by_how_far_the_tests_get(report, before, now, trend):
    assert trend_of("".join(map(report, now)), ["".join(map(report, before))], {"a.py"}) == trend


@pytest.mark.parametrize("report", [unittest, pytest_])
def test_a_crash_is_worse_than_a_wrong_result_in_the_same_place(report):
    crash, wrong = report(10, "ValueError: no"), report(10)
    assert trend_of(crash, [wrong], {"a.py"}) == "worse"
    assert trend_of(wrong, [crash], {"a.py"}) == "same_place"
    assert trend_of(report(10, "KeyError: 1"), [crash], {"a.py"}) == "same_place"


def test_lines_of_an_edited_test_say_nothing():
    assert trend_of(unittest(9), [unittest(10)], {"a.py", "test_a.py"}) == "same"


def test_output_of_no_known_form_is_never_called_worse():
    assert trend_of("a\nb", ["a"], ()) == "unknown"
    assert trend_of("a", ["a\nb"], ()) == "moved_on"
    assert trend_of("a in 0.2s", ["a in 0.1s"], ()) == "same"
