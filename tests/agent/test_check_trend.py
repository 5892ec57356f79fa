import pytest

from miniagent.agent.check_trend import read_failure, trend_of


def trend(before, now, edited=("a.py",)):
    return trend_of(read_failure(now, edited), [read_failure(before, edited)])


def unittest(name, line, error="AssertionError: 1 != 2"):
    return (
        f'Traceback (most recent call last):\n  File "/usr/lib/runpy.py", line 9, in run\n'
        f'  File "test_a.py", line {line}, in {name}\n  File "a.py", line {40 - line}, in f\n{error}\n'
    )


def pytest_(name, line, error="AssertionError: 1 != 2"):
    return f"____ {name} ____\n>   assert f() == 2\nE   {error}\n\ntests/test_a.py:{line}: \n"


def go(name, line):
    return f"--- FAIL: {name} (0.0{line % 3}s)\n    a_test.go:{line}: got 1, want 2\n"


def jest(name, line):
    return f"  ● {name}\n    Received: 1\n    at f (a.py:3:9)\n    at Object.test (src/a.test.js:{line}:5)\n"


@pytest.mark.parametrize("report", [unittest, pytest_, go, jest])
@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ({"a": 10}, {"a": 10}, "same"),
        ({"a": 10}, {"a": 11}, "moved_on"),
        ({"a": 10, "b": 20}, {"b": 20}, "moved_on"),
        ({"a": 10}, {"b": 5}, "moved_on"),  # a run that ends at its first failure
        ({"a": 10, "b": 20}, {"a": 5, "b": 21}, "moved_on"),  # something was gained too
        ({"a": 10}, {"a": 9}, "worse"),
        ({"a": 10}, {"a": 10, "b": 20}, "worse"),
    ],
)
def test_it_goes_by_how_far_the_tests_get(report, before, now, expected):
    outputs = ("".join(report(*stop) for stop in stops.items()) for stops in (before, now))
    assert trend(*outputs) == expected


@pytest.mark.parametrize("report", [unittest, pytest_])
def test_a_crash_is_worse_than_a_wrong_result_in_the_same_place(report):
    crash, wrong = report("a", 10, "ValueError: no"), report("a", 10)
    assert trend(wrong, crash) == "worse"
    assert trend(crash, wrong) == "same_place"
    assert trend(crash, report("a", 10, "KeyError: 1")) == "same_place"
    assert trend(wrong, report("a", 10, "NotImplementedError")) == "same_place"


def test_tests_that_no_longer_load_are_worse_and_those_that_now_do_are_better():
    unloaded, two = unittest("<module>", 3, "NameError: x"), unittest("a", 10) + unittest("b", 20)
    assert (trend(two, unloaded), trend(unloaded, two)) == ("worse", "moved_on")


def test_a_script_that_gets_further_inside_its_main_has_moved_on():
    def report(line, error):
        frames = f'  File "t.py", line 9, in <module>\n  File "t.py", line {line}, in main\n'
        return f"Traceback (most recent call last):\n{frames}{error}"

    assert trend(report(4, "AssertionError"), report(5, "KeyError: 1")) == "moved_on"


def test_lines_of_an_edited_test_say_nothing():
    assert trend(unittest("a", 10), unittest("a", 9), ("a.py", "test_a.py")) == "same"


def test_without_places_nothing_is_called_worse_and_only_fewer_failures_better():
    assert trend("a", "a\nb") == "changed"
    assert trend("a\nb", "a") == "moved_on"
    assert trend("a in 0.1s", "a in 0.2s") == "same"
    assert trend(go("a", 10), "./a.go:3:9: undefined: y\nFAIL a [build failed]") == "changed"
