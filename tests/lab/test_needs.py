import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.history.messages import Call
from miniagent.lab.judge import patterns
from miniagent.lab.judge.edits import decoded, edits
from miniagent.lab.judge.needs import Needs, readable
from tests.support import ROOT, call, says, step, user

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n context\n-old line\n+new line\n*** End Patch"
SCRIPT = "p = Path('a.py')\nold = 'one\\ntwo'\np.write_text(p.read_text().replace(old, 'three'))"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"path": "a.py", "old_string": "x", "new_string": ""}, [("a.py", "x")]),
        ({"path": "a.py", "command": "str_replace", "old_str": "x", "new_str": "y"}, [("a.py", "x")]),
        ({"file_path": "a.py", "edits": [{"oldText": t, "newText": ""} for t in "xy"]}, [("a.py", "x\ny")]),
        ({"file_path": "a.py", "content": "x"}, [("a.py", "")]),
        ({"path": "a.py", "command": "view"}, []),
        ({"input": PATCH}, [("a.py", "context\nold line")]),
        ({"cmd": f"apply_patch <<'P'\n{PATCH}\nP\nmake > log"}, [("a.py", "context\nold line")]),
        ({"command": ["bash", "-lc", f"python - <<PY\n{SCRIPT}\nPY"]}, [("a.py", "one\ntwo")]),
        ({"keystrokes": "cat <<EOF > a.py\necho 1 > b.py\nEOF\n"}, [("a.py", "")]),
        ({"command": r"cd x && sed -i '' 's|f(a\.b)|g|g' a.py; ls"}, [("a.py", "f(a.b)")]),
        ({"command": r"sed -i 's/\w* = 1/x/' a.py"}, [("a.py", "")]),
        ({"command": "sed -n '1,5p' a.py; cat b.py 2>/dev/null; echo hi >/dev/null"}, []),
    ],
)
def test_edits(arguments, expected):
    assert [(edit.path, edit.old) for edit in edits(arguments)] == expected


PIECES = [
    *"'\"\n\\;|(/\0",
    "sed -i ",
    "s/a/b/ ",
    "python -c ",
    "python <<E\n",
    "\nE\n",
    "cat > ",
    SCRIPT,
    PATCH,
]
KEYS = st.sampled_from(["path", "command", "edits", "old_str", "new_str", "input"])
TEXT = st.lists(st.sampled_from([*PIECES, "open()", "'\\ud800'", ".write("]), max_size=12).map("".join)


@given(
    st.lists(
        st.recursive(
            TEXT | st.none(), lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v), max_leaves=6
        )
    ),
    TEXT,
)
def test_any_arguments_can_be_read(values, command):
    for text in [*map(json.dumps, values), command, json.dumps({"command": command})]:
        made = Call(id="1", name="x", arguments=text)
        assert all(isinstance(part, str) for edit in edits(decoded(made)) for part in edit)
        readable(says("", made)).encode()


def test_details_of_each_type():
    text = "See src/a.py:3, 9fceb02, #412, KeyError, https://x.test/a.py. retries=3"
    text += " on 10.0.0.1 and/or 1234567 decade."
    assert set(patterns.details(text)) == {
        *[("path", "src/a.py"), ("hash", "9fceb02"), ("issue", "#412"), ("error", "KeyError")],
        *[("url", "https://x.test/a.py"), ("pair", "retries=3"), ("address", "10.0.0.1")],
    }


def test_failure_lines():
    failures = [
        *["FAIL: test_a (t.T)", "FAILED t.py::test_a - no", "E   assert 1 == 2", "AssertionError: 1 != 2"],
        *["--- FAIL: TestA (0.00s)", "error[E0599]: no method", "a.c:3:1: error: bad", "FAIL  src/a.test.ts"],
    ]
    others = ["raise ValueError('x')", "except KeyError:", "0 errors", "test_error ... ok"]
    assert patterns.failure_lines("\n".join(others + failures)) == failures


def needs(history, measure):
    return [[need.texts for need in turn if need.measure == measure] for turn in Needs(history).needs]


def test_a_failure_is_needed_for_five_turns_and_only_from_a_command():
    output = "\x1b[31mFAIL: test_a (t.T)\x1b[0m\nKeyError: 1\nAssertionError: no"
    reads = [message for _ in range(6) for message in step("read_file", "TypeError: x", path="log")]
    found = needs([user("task"), *step("bash", output, command="test"), *reads], "failure")
    assert found == [[], *[[("FAIL: test_a (t.T)", "AssertionError: no")]] * 5, []]


def test_an_edit_is_needed_only_when_its_old_text_was_seen():
    history = [
        user("task"),
        *step("edit_file", "ok", path="a.py", old_string="never seen before", new_string='say("hello")'),
        *step("edit_file", "ok", path="d/a.py", old_string='  say("hello")\n}', new_string=""),
    ]
    assert needs(history, "edit") == [[], [('say("hello")',)]]
    assert needs(history, "files") == [[], [("a.py",)]]


def test_a_detail_is_needed_by_the_five_turns_before_its_use():
    waits = [message for _ in range(6) for message in step("bash", "", command="true")]
    history = [
        user("see src/a.py and src/b.py"),
        *waits,
        says("", call("bash", command="cat src/a.py src/c.py")),
    ]
    assert needs(history, "details") == [[], [], *[[("src/a.py",)]] * 5]


def test_the_scorer_and_the_strategies_share_no_patterns():
    for name in ("judge/patterns", "judge/edits", "judge/needs", "checklist", "recurring"):
        source = (ROOT / f"miniagent/lab/{name}.py").read_text()
        assert "miniagent.compaction" not in source
        assert "text.failures" not in source
