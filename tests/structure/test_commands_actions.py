"""What the record makes of a shell command."""

import pytest

from miniagent.compaction.record.log import command_line
from miniagent.structure.actions import CHANGES, Insert, Read, Run, Touch, Write
from miniagent.structure.commands_actions import of_command

SED = "sed -i s/old/new/ a.py"


def changed(command):
    """The paths, of which the empty one stands for any file."""
    return [action.path for action in of_command(command) if isinstance(action, CHANGES)]


@pytest.mark.parametrize("command", [SED, f"LC_ALL=C {SED}", f"({SED})", f"timeout 5 {SED} 2>&1"])
def test_a_replacement_is_seen_however_it_is_launched(command):
    assert of_command(command) == [Touch("a.py", SED)]


@pytest.mark.parametrize(
    "command",
    [
        f"for n in 1 2; do {SED}; done",
        f"if true; then {SED}; fi",
        f"f() {{ {SED}; }}",
        f"true || {SED}",
        'sed -i "s/old/$new/" a.py',
        "cat > a.py <<E\n$text\nE",
        "cat b.py - > a.py <<E\nx\nE",
    ],
)
def test_a_change_whose_result_is_unsure_only_outdates_the_text(command):
    assert [(type(action), action.path) for action in of_command(command)] == [(Touch, "a.py")]


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("for f in a.py b.py; do sed -i 1d $f; done", [""]),
        ("sed -i 1d a.py src/*.py", ["a.py", ""]),
        (f"bash -c '{SED}'", ["a.py"]),
        ("cd $dir && sed -i 1d a.py", [""]),
        ("cat fix.diff | patch -p1", [""]),
        ("echo 'never closed", [""]),
        ("(cd src && sed -i 1d a.py); sed -i 1d b.py", ["src/a.py", "b.py"]),
        ("touch a.py; mv old/b.py .", ["a.py", "old/b.py", "./b.py"]),
        ("{ echo a; echo b; } > a.py; grep x a.py > b.py", ["a.py", "b.py"]),
        ("echo '>' a.py; cat <<E\nrm a.py\nE", []),
    ],
)
def test_which_files_a_command_changes(command, paths):
    assert changed(command) == paths


def test_a_here_document_is_the_files_text():
    assert of_command("cat <<'E' > a.py\n  $x\nE\ntee -a b.py <<E >/dev/null\ny\nE") == [
        Write("a.py", "  $x\n"),
        Insert("b.py", "y\n"),
    ]


@pytest.mark.parametrize("command", ["x=$(cat a.py)", "cat a.py > /dev/null", "if a; then cat a.py; fi"])
def test_a_file_that_may_not_have_been_printed_is_not_read(command):
    assert not any(isinstance(action, Read) for action in of_command(command))


def test_a_run_in_brackets_is_the_same_run():
    assert of_command("(cd a && pytest -q 2>&1)") == [Run(("pytest", "-q"), "a")]


def test_the_command_after_a_written_file_does_not_pass_for_its_text():
    line = command_line("cat <<'EOF' > probe.py\nx = 1\ny = 2\nEOF\npython probe.py")
    assert line == "cat <<'EOF' > probe.py ⏎ … ⏎ EOF ⏎ python probe.py"
