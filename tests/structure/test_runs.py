"""Reading real runners' output. tools/record_runs.py records the fixtures."""

import json
import linecache
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.structure.runs import Place, describe, read_run, trend
from tools.run_projects import PROJECTS, RECORDINGS, STATES, files_of

FIXTURES = {
    path.stem: json.loads(path.read_text()) for path in Path(__file__).with_name("runs").glob("*.json")
}
IN_ALL_STATES = [name for name, (_, _, states) in RECORDINGS.items() if states == STATES]
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


class Recordings:
    def __init__(self, folder):
        self.folder = folder

    def root(self, name, state="before"):
        project = RECORDINGS[name][0]
        root = self.folder / project.replace(" ", "-") / state
        for path, text in files_of(project, state).items() if not root.exists() else ():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return root

    def output(self, name, state="before"):
        return "\n".join(FIXTURES[name][state]["output"]).replace("/project", str(self.root(name, state)))

    def reports(self, name, state="before"):
        return [
            text.replace("/project", str(self.root(name, state))) for text in FIXTURES[name][state]["reports"]
        ]

    def run(self, name, state="before", reported=False):
        reports = self.reports(name, state) if reported else ()
        return read_run(self.output(name, state), self.root(name, state), reports)

    def described(self, name, characters=1200):
        root = self.root(name)
        return describe(
            self.run(name), lambda path, line: linecache.getline(str(root / path), line), characters
        )


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return Recordings(tmp_path_factory.mktemp("runs"))


def failure(run, word):
    [case] = [case for case in run.failures if word in case.name.lower()]
    return case


def lines(places):
    return [f"{place.path}:{place.line}" for place in places]


PYTEST = ("tests/test_shop.py:13", ["tests/test_shop.py:17", "shop.py:11"], None)
UNITTEST = ("test_shop.py:12", ["test_shop.py:16", "shop.py:11"], None)
EXPECT = ("test/shop.test.js:8", ["test/shop.test.js:11", "shop.js:9"], ("3", "4"))
NODE = ("test/shop.test.js:10", ["test/shop.test.js:13", "shop.js:9"], ("3", "4"))
GO = ("shop/shop_test.go:15", ["shop/shop_test.go:23", "shop/shop.go:14"], None)
WRONG_AND_CRASHED = {
    "pytest": PYTEST,
    "pytest-short": PYTEST,
    "pytest-native": PYTEST,
    "unittest": UNITTEST,
    "unittest-verbose": UNITTEST,
    "unittest-named": UNITTEST,
    "jest": EXPECT,
    "vitest": EXPECT,
    "node-tap": NODE,
    "node-spec": NODE,
    "mocha": (*NODE[:2], None),
    "tape": ("test/shop.test.js:9", ["test/shop.test.js:15", "shop.js:9"], ("3", "4")),
    "go": GO,
    "go-verbose": GO,
    "go-json": GO,
    "cargo": ("tests/cart.rs:8", ["src/lib.rs:11"], None),
    "cargo-uncaptured": ("tests/cart.rs:8", ["src/lib.rs:11"], None),
    "cargo-backtrace": ("tests/cart.rs:8", ["tests/cart.rs:13", "src/lib.rs:11"], None),
}


@pytest.mark.parametrize("name", WRONG_AND_CRASHED)
def test_a_wrong_result_and_a_crash_are_read(recorded, name):
    place, frames, sides = WRONG_AND_CRASHED[name]
    run = recorded.run(name)
    wrong, crashed = failure(run, "total"), failure(run, "first")
    assert (wrong.verdict, lines([wrong.place])) == ("failed", [place])
    assert (wrong.expected, wrong.actual) == (sides or (None, None))
    assert sides or {"3", "4"} <= set(wrong.message)
    assert (crashed.verdict, lines(crashed.frames)) == ("crashed", frames)
    counts = {"go": (None, 0), "go-verbose": (4, 1), "go-json": (4, 1)}.get(name, (3, 1))
    assert (len(run.failures), run.ran, run.skipped) == (2, *counts)


@pytest.mark.parametrize(
    "name", ["pytest", "unittest-verbose", "unittest-named", "vitest", "tape", "go", "cargo"]
)
def test_a_test_keeps_what_it_printed_itself(recorded, name):
    run = recorded.run(name)
    assert failure(run, "total").printed.startswith("adding [")
    assert failure(run, "first").printed == ""


@pytest.mark.parametrize("reported", [False, True])
@pytest.mark.parametrize("name", IN_ALL_STATES)
def test_the_trend_of_each_kind_of_edit(recorded, name, reported):
    runs = {state: recorded.run(name, state, reported) for state in STATES}
    moved = [PROJECTS[RECORDINGS[name][0]].source]

    def after(*states):
        return trend(runs[states[-1]], [runs[state] for state in states[:-1]], moved)

    assert after("before") == "unknown"
    assert after("before", "comment") == after("comment", "before") == "same"
    assert after("before", "partial") == "moved_on"
    assert after("before", "harm") == after("before", "syntax") == after("partial", "syntax") == "worse"
    assert after("syntax", "harm") == "moved_on"
    assert after("before", "syntax", "comment") == "cured_before"
    assert all(case.loading for case in runs["syntax"].failures)
    assert runs["passing"] is None if name == "script" else not runs["passing"].failures


@pytest.mark.parametrize("name", [name for name in FIXTURES if FIXTURES[name]["before"]["reports"]])
def test_a_report_alone_names_the_same_failures_as_the_text(recorded, name):
    for state in FIXTURES[name]:
        text = recorded.run(name, state)
        report = read_run("", recorded.root(name, state), recorded.reports(name, state))
        both = recorded.run(name, state, reported=True)
        for run in (report, both):
            assert [(case.name, case.verdict, case.loading) for case in run.failures] == [
                (case.name, case.verdict, case.loading) for case in text.failures
            ]
            assert (run.ran, run.skipped) == (text.ran, text.skipped)


@pytest.mark.parametrize("report", ["", "{", "[]", '{"testResults": [1]}', "<a/>", "<testsuites><testsuite"])
def test_a_broken_report_leaves_the_text(recorded, report):
    assert read_run(recorded.output("pytest"), recorded.root("pytest"), [report]) == recorded.run("pytest")


def test_runs_that_pytest_captured_are_not_its_own(recorded):
    run = recorded.run("pytest-oddities")
    assert {case.name.removeprefix("test_odd.py::test_"): case.verdict for case in run.cases} == {
        "setup": "crashed",
        "chained": "crashed",
        "raises": "failed",
        "inner_run": "failed",
        "quiet_inner_run": "failed",
        "last": "failed",
    }
    assert failure(run, "chained").message == "ValueError: no such key"


@pytest.mark.parametrize("name", ["jest-oddities", "vitest-oddities"])
def test_tests_with_one_title_get_two_names(recorded, name):
    run = recorded.run(name)
    names = [case.name.removeprefix("test/shop.test.js > ") for case in run.failures]
    assert names == ["deep", "negated", "throws", "node", "slow", "twice", "twice (2)"]
    assert [case.name for case in run.failures if case.verdict == "crashed"] == ["test/shop.test.js > slow"]
    assert failure(run, "deep").message.endswith("-     3,\n+     2,")


def test_cargo_failures_that_are_no_plain_assertion(recorded):
    cases = {case.name: (case.verdict, case.message) for case in recorded.run("cargo-oddities").cases}
    assert cases["shop::own_words"] == ("failed", "too small")
    assert cases["shop::returns"] == ("failed", 'Error: "no database"')
    assert "did not panic" in cases["shop::calm"][1]
    assert "src/lib.rs - documented" in cases  # without its line, which an edit moves


def test_go_names_the_test_that_hangs_and_shows_an_example(recorded):
    endless, example = recorded.run("go-oddities").failures
    assert (endless.name, endless.verdict) == ("example.com/store/shop.TestEndless", "crashed")
    assert example.message == "got:\n1\nwant:\n2"


def test_lines_that_a_coverage_tool_moved_are_not_believed(recorded):
    run = recorded.run("tape-rewritten")
    assert failure(run, "total").frames == (Place("test/shop.test.js", 8),)  # where the test begins


@pytest.mark.parametrize("name", ["pytest", "cargo"])
def test_a_run_in_a_subfolder_has_paths_from_the_root(recorded, name, tmp_path):
    shutil.copytree(recorded.root(name), tmp_path / "backend")
    place = failure(read_run(recorded.output(name), tmp_path), "total").place
    assert place.path == f"backend/{failure(recorded.run(name), 'total').place.path}"


def test_several_runners_in_one_output(recorded):
    output = (
        recorded.output("unittest", "passing") + recorded.output("cargo", "passing") + recorded.output("jest")
    )
    run = read_run(output, recorded.root("jest"))
    assert (run.runner, run.ran, len(run.failures)) == ("unittest + jest + cargo test", 9, 2)


def test_a_traceback_counts_only_after_the_last_summary(recorded):
    passing, script = recorded.output("unittest", "passing"), recorded.output("script")
    assert not read_run(script + passing, recorded.root("script")).failures
    [case] = read_run(passing + script + "make: *** [test] Error 1\n", recorded.root("script")).failures
    assert (case.name, case.place.line, case.message.count("\n")) == ("check.py", 4, 0)


@pytest.mark.parametrize(
    "output", ["", "ok\n", "make: *** No rule to make target 'test'.  Stop.\n", "3 passed\n"]
)
def test_other_output_is_not_recognised(output, tmp_path):
    assert read_run(output, tmp_path) is None


@pytest.mark.parametrize("name", FIXTURES)
def test_line_endings_and_a_byte_order_mark_make_no_difference(recorded, name):
    output = "\ufeff" + recorded.output(name).replace("\n", "\r\n")
    assert read_run(output, recorded.root(name)) == recorded.run(name)


def test_what_the_model_reads(recorded):
    assert recorded.described("jest") == (
        "test/shop.test.js > cart > total fails:\n"
        "  test/shop.test.js:8: expect(total([1, 2])).toBe(3);\n"
        "  expect(received).toBe(expected) // Object.is equality\n"
        "  expected: 3\n"
        "  actual: 4\n\n"
        "test/shop.test.js > cart > first crashes:\n"
        "  test/shop.test.js:11: expect(first([])).toBe(0);\n"
        "  shop.js:9: return items[0].valueOf();\n"
        "  TypeError: Cannot read properties of undefined (reading 'valueOf')\n\n"
        "2 failed, 1 passed, 1 skipped."
    )
    assert recorded.described("jest", 330).endswith(
        "  actual: 4\n\nAlso failing: test/shop.test.js > cart > first\n2 failed, 1 passed, 1 skipped."
    )


@quick
@given(st.sampled_from(sorted(FIXTURES)), st.integers(0, 1500))
def test_a_description_fits_and_cuts_no_line(recorded, name, characters):
    text = recorded.described(name, characters)
    whole = recorded.described(name, 100_000).split("\n")
    assert len(text) <= characters
    assert all(line in whole or line.startswith(("Also failing", "  (")) for line in text.split("\n"))


@quick
@given(st.data())
def test_damaged_output_is_read_without_an_exception(recorded, data):
    pieces = []
    for _ in range(3):
        name = data.draw(st.sampled_from(sorted(FIXTURES)))
        output = recorded.output(name, data.draw(st.sampled_from(sorted(FIXTURES[name]))))
        start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(output))] * 2)))
        pieces.append(data.draw(st.sampled_from([output[start:end], output[:start] + output[end:]])))
    run = read_run("".join(pieces), recorded.root(name))
    if run:
        assert len({case.name for case in run.cases}) == len(run.cases)
        assert trend(run, [run], []) == ("same" if run.failures else "unknown")
