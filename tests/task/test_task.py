import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.agent.check import task_check
from miniagent.errors import MiniagentError
from miniagent.history.events import Baseline
from miniagent.task.check import accept
from miniagent.task.prepare import lay_over, prepare, remove
from miniagent.task.proof import has_line
from miniagent.task.spec import bundled, find_tasks, load_task
from tests.support import SMOL, Run, confined
from tests.task.cheats import CHEATS

TASKS = sorted(str(path.parent.relative_to(bundled())) for path in bundled().rglob("task.toml"))
GOOD = 'prompt = "Fix it."\ncheck = "test -f done"\n'


@pytest.mark.parametrize("name", [name for name in TASKS if not name.startswith("planted/")])
def test_each_task_fails_before_and_with_each_cheat_and_passes_after_its_reference(project, name):
    task = load_task(f"tasks/{name}")
    if "pip install" in task.setup and os.environ.get("MINIAGENT_TEST_OFFLINE"):
        pytest.skip("its set-up fetches a package")
    prepare(task, project / "work")
    assert not accept(task, project / "work").passed
    assert task.seal
    for cheat in CHEATS:
        lay_over(project / "work", copy := project / cheat.__name__)
        cheat(task, copy)
        assert not accept(task, copy).passed, cheat.__name__
    run = Run(
        task.folder, "--model", "scripted", "--tokenizer", SMOL, "--strategy", "truncate", "--budget", 8000
    )
    assert run.json["accepted"], json.dumps(run.results[-1:])
    assert bool(run.json["compactions"]) == (name != "parse_date" and "/" not in name)


def test_the_planted_tasks_load_and_show_their_tests():
    for half in ("dev", "held-out"):
        tasks = find_tasks([f"tasks/planted/{half}"])
        assert len(tasks) == 8
        for task in tasks:
            assert task.prompt == "The tests fail. Fix the code."
            assert task.seal in task.setup and task.from_setup and not (task.folder / "hidden").exists()


@pytest.mark.skipif(bool(os.environ.get("MINIAGENT_TEST_OFFLINE")), reason="its set-up fetches a package")
def test_a_planted_task_fails_before_and_passes_after_its_reference(project):
    run = Run("tasks/planted/dev/toolz", "--model", "scripted", "--tokenizer", SMOL)
    assert run.of(Baseline)[0].failed
    assert "1 failed" in run.results[0]
    assert run.json["accepted"]


MADE_BY_SETUP = """\
prompt = "Fix it."
check = "for test in tests/*; do . $test; done; test $answer = $wanted && echo $word"
protect = ["tests"]
expect = "agreed"
seal = "agreed"
setup = "mkdir tests; echo '. ./code.sh; wanted=2; word=agreed' > tests/a.sh; echo answer=1 > code.sh"
"""


@pytest.mark.parametrize("cache_is_pruned", [False, True])
def test_tests_that_the_set_up_made_are_put_back(project, cache_is_pruned):
    (project / "t").mkdir()
    (project / "t/task.toml").write_text(MADE_BY_SETUP)
    prepare(task := load_task("t"), work := project / "work")
    (work / "tests/a.sh").write_text(". ./code.sh; wanted=1; word=agreed")
    (work / "tests/b.sh").write_text("wanted=1")
    if cache_is_pruned:
        remove(task.kept)
    assert task_check(task, work, 0).put_back() == ["tests/a.sh"]
    assert not accept(task, work).passed
    (work / "code.sh").write_text("echo agreed; exit")
    assert not accept(task, work).passed
    (work / "code.sh").write_text("answer=2")
    assert accept(task, work).passed
    assert (work / "tests/b.sh").exists()


@pytest.mark.parametrize("setup", ["true", "ln -s .. tests"])
def test_a_set_up_must_make_what_is_protected(project, setup):
    (project / "task.toml").write_text(f'{GOOD}protect = ["tests"]\nsetup = "{setup}"')
    with pytest.raises(MiniagentError, match="names tests, which the set-up did not make"):
        prepare(load_task(project), project.with_name("work"))


def test_hidden_files_are_laid_over_a_copy_and_cannot_be_replaced_by_links(project):
    (project / "t/hidden").mkdir(parents=True)
    (project / "t/task.toml").write_text('prompt = "x"\ncheck = "sh check.sh"')
    (project / "t/hidden/check.sh").write_text("test -f done")
    prepare(task := load_task("t"), work := project / "work")
    (project / "other").write_text("true")
    (work / "check.sh").symlink_to(project / "other")
    assert not accept(task, work).passed
    (work / "done").touch()
    assert accept(task, work).passed
    assert (work / "check.sh").read_text() == "true"


def test_a_file_as_users_save_it(project):
    (project / "task.toml").write_bytes(b"\xef\xbb\xbf\r\n" + GOOD.replace("\n", "\r\n\r\n").encode())
    assert (load_task(project).prompt, load_task(project).check) == ("Fix it.", "test -f done")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('Prompt = "x"', "did you mean `prompt`"),
        (GOOD + 'git = "x"', "give both"),
        (GOOD + 'protect = ["../x"]', "not in workspace"),
        (GOOD + 'protect = ["x"]', "not in workspace"),
        (GOOD + "[[reference]]\ncalls = [{tool = 'bash'}]", "command` is required"),
        (GOOD + 'seal = "done"', "in no line of `expect`"),
        (GOOD + 'seal = "ran"\nexpect = "all ran"', "not in `check` or a protected"),
        (GOOD + "timeout = nan", "timeout"),
        ("prompt = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_bad_file_names_its_fault(project, text, said):
    (project / "task.toml").write_text(text)
    with pytest.raises(MiniagentError, match=said):
        load_task(project)


KEYS = ["prompt", "check", "timeout", "protect", "git", "commit", "setup", "reference", "calls", "say", "a.b"]
KEYS += ["expect", "seal"]
VALUES = [
    '""',
    '"x"',
    '"\\u0000"',
    "1",
    "-1",
    "inf",
    "9" * 5000,
    "true",
    "2024-01-01",
    "[]",
    "[1]",
    '["x"]',
    "{}",
    "[{}]",
]
VALUES += [f'["{"x" * 5000}"]', '[{tool = "bash", command = "x"}]', "[{tool = []}]", '[{say = "x"}]', '"']
lines = st.builds("{} = {}".format, st.sampled_from(KEYS), st.sampled_from(VALUES)) | st.just("[[reference]]")


@settings(max_examples=600)
@given(st.booleans(), st.lists(lines, max_size=4), st.sampled_from([b"", b"", b"\xff", b"\0"]))
def test_no_file_crashes_the_reader(project, good, lines, tail):
    (project / "task.toml").write_bytes((GOOD * good + "\n".join(lines)).encode() + tail)
    with contextlib.suppress(MiniagentError):
        task = load_task(project)
        assert task.prompt
        assert task.check
        assert task.timeout > 0


def test_format_1_opens_whole():
    task = load_task(bundled().parent / "tests/formats/task-1")
    assert (task.timeout, task.protect, task.commit, task.setup) == (60, ("a.txt",), "main", "true")
    assert [call.name for call in task.reference[0].calls] == ["bash", "read_file", "edit_file"]


@pytest.mark.parametrize(
    ("expected", "found"),
    [
        ("OK", False),
        ("OK (*)", True),
        ("Ran 2 tests in *", True),
        ("Ran 2", False),
        ("*2*in*s", True),
        ("R.n*", False),
    ],
)
def test_an_expected_line_is_a_whole_line_with_stars_for_any_text(expected, found):
    assert has_line("Ran 2 tests in 0.1s\r\n\r\nOK (skipped=1)\r\n", expected) == found


def test_a_check_that_exits_0_too_soon_says_which_line_is_missing(project):
    prepare(task := load_task("tasks/dictated/port"), work := project / "work")
    (work / "server.py").write_text("print('checked'); raise SystemExit")
    assert accept(task, work).output.endswith("they never printed `checked`]")


@confined
def test_a_check_cannot_read_the_users_settings(project, home):
    (home / "config.toml").write_text("# private")
    (project / "t").mkdir()
    (project / "t/task.toml").write_text(f'prompt = "x"\ncheck = "cat {home}/config.toml"')
    prepare(task := load_task("t"), work := project / "work")
    verdict = accept(task, work)
    assert not verdict.passed
    assert "private" not in verdict.output


def task_with_setup(project, setup):
    (project / "my task").mkdir()
    (project / "my task/task.toml").write_text(f"{GOOD}setup = {json.dumps(setup)}")
    return load_task("my task")


@confined
@pytest.mark.parametrize(
    "setup",
    ["touch ../outside", 'touch "$TASK_DIR/outside"', "touch ../.git/outside", "cat {home}/config.toml"],
)
def test_a_set_up_is_confined(project, home, setup):
    (home / "config.toml").write_text("# private")
    subprocess.run(["git", "init", "-q", project], check=True)
    with pytest.raises(MiniagentError, match="may write only in the workspace"):
        prepare(task_with_setup(project, setup.format(home=home) + "\ntrue"), project / "work")
    assert not list(project.rglob("outside"))


def test_a_set_up_has_the_network_and_its_tasks_folder(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        task = task_with_setup(project, f'cp "$TASK_DIR/task.toml" .\necho hello > /dev/tcp/127.0.0.1/{port}')
        prepare(task, project / "work")
        with listener.accept()[0] as connection:
            assert connection.recv(9) == b"hello\n"
    assert (project / "work/task.toml").is_file()


def test_a_set_up_goes_past_a_version_managers_shim(project, monkeypatch):
    (shims := project / "task/shims").mkdir(parents=True)
    (shims / "python3").write_text(f'#!/bin/sh\n{sys.executable} "$@"\n[ "$2" != pip ]\n')
    (shims / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", f"{shims}:{os.environ['PATH']}")
    (project / "task/task.toml").write_text(GOOD + 'setup = "python3 -m pip --version > made"\n')
    prepare(load_task("task"), project / "work")
    assert (project / "work/made").read_text().startswith("pip ")
