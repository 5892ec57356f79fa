"""What is asked, and what an answer allows."""

import subprocess
import sys

import pytest

from miniagent.toolbox.likeness import kinds_of
from miniagent.workspace.sandbox import Reach
from tests.fake_server import FakeServer
from tests.support import confined

READS = [
    "grep -rn ^one . 2>/dev/null | sort | head",
    "grep absent a",
    "ls -l; find . -name a > /dev/null; cat <<END\nx\nEND",
    "git status; git diff; git log",
    "diff <(cat a) a; sort a > $TMPDIR/sorted",
    f"{sys.executable} -S -c 'print(open(\"a\").read())'",
]
WRITES = [
    "rm a",
    "echo two >> a",
    "sed -i.bak s/one/two/ a",
    "chmod +x a",
    "find . -name a -delete",
    "git add a",
]
HIDDEN_WRITES = [
    "touch b 2>/dev/null; true",
    "exec 2>&-; mv a b; echo moved",
    f"{sys.executable} -S -c 'import os\ntry: os.remove(\"a\")\nexcept OSError: pass'",
]


@pytest.fixture
def files(project):
    (project / "a").write_text("one\n")
    subprocess.run(["git", "init", "-q"], check=True)
    return lambda: {path: path.stat().st_ctime_ns for path in project.rglob("*")}


def test_commands_that_only_read_are_not_asked_about(method, files, use, user):
    results = [use("bash", command=command) for command in READS]
    assert user.asked == []
    assert results[:2] == ["./a:1:one\n[exit code 0]", "[exit code 1]"]


def test_a_command_that_tries_to_write_is_asked_about_and_has_changed_nothing(method, files, use, user):
    before, commands = files(), WRITES + (HIDDEN_WRITES[:1] if method == "sandbox-exec" else HIDDEN_WRITES)
    for command in commands:
        assert "declined" in use("bash", command=command)
    assert [action.text for action in user.asked] == commands
    assert files() == before


@confined
def test_where_calls_cannot_be_watched_a_commands_own_words_decide(files, toolbox, use, user):
    sandbox = toolbox.access.sandbox
    sandbox.keeper(sandbox.rules(Reach(reading=True))).watches = False
    for command in (READS[0], WRITES[0], HIDDEN_WRITES[0]):
        use("bash", command=command)
    assert [action.text for action in user.asked] == [WRITES[0], HIDDEN_WRITES[0]]


ASKERS = [
    "if [ -w a ]; then echo two >> a; fi",
    "cd . && test -w . && touch b; true",
    "bash -c '[[ ! -w a ]] || rm a'",
    f"{sys.executable} -S asker.py",
]


@pytest.mark.parametrize("watched", [True, False])
def test_a_command_that_first_asks_whether_it_may_write_is_asked_about(
    method, watched, project, files, toolbox, use, user
):
    (project / "asker.py").write_text("import os\nif os.access('a', os.W_OK): os.remove('a')\n")
    sandbox, before = toolbox.access.sandbox, files()
    sandbox.keeper(sandbox.rules(Reach(reading=True))).watches &= watched
    for command in [*READS, "grep -w W_OK asker.py", *ASKERS]:
        use("bash", command=command)
    assert [action.text for action in user.asked] == ASKERS
    assert files() == before


def test_whether_a_file_is_writable_gets_the_answer_that_it_would_once_allowed(
    method, project, files, toolbox, use, user
):
    (project / "locked").touch(0o444)
    command = "for f in a . locked absent /usr; do [ -w $f ] && echo $f; done; true"
    user.answers = ["once"]
    trial = use("bash", command=command)
    toolbox.access.permissions.mode = "yes"
    assert trial.startswith("a\n.\n")
    assert trial == use("bash", command=command)


def test_asking_about_an_opened_folder_leads_to_a_question_too(method, tmp_path_factory, toolbox, use, user):
    folder = tmp_path_factory.mktemp("opened").resolve()
    toolbox.access.sandbox.writable.append(folder)
    assert "declined" in use("bash", command=f"if [ -w {folder} ]; then touch {folder}/a; fi")


def test_nothing_is_reached_unasked_even_with_the_network_flag(method, toolbox, use, user):
    toolbox.access.sandbox.network = True
    with FakeServer() as server:
        assert "declined" in use("bash", command=f"curl -s {server.url}/models")
    assert server.paths == []


@confined
def test_an_allowed_command_does_not_meet_what_its_trial_left(project, use, user):
    user.answers = ["once", "once"]
    use("bash", command="echo up; sleep 60", background=True)
    assert (
        use("bash", command="mkdir $TMPDIR/d && echo x >> $TMPDIR/d/f && cp $TMPDIR/d/f f") == "[exit code 0]"
    )
    assert (project / "f").read_text() == "x\n"


@confined
def test_a_command_that_is_slow_to_write_runs_twice_only_once(use, user, monkeypatch):
    monkeypatch.setattr("miniagent.toolbox.bash.SLOW_TRIAL", 0)
    for name in "ab":
        use("bash", command=f"touch {name}")
    assert [action.reason for action in user.asked][1:] == [""]


def test_without_confinement_even_ls_is_asked_about(use, user, monkeypatch):
    monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: "")
    user.answers = ["always"]
    for command in ("ls", "ls", "rm -f a"):
        use("bash", command=command)
    assert [action.text for action in user.asked] == ["ls", "rm -f a"]
    assert "NOT confined" in user.asked[0].reason


@pytest.mark.parametrize(
    ("allowed", "other", "covered"),
    [
        ("npm test", "npm test -- -t slug 2>&1 | tail -20", True),
        ("cd web && pytest tests/a.py", "pytest -x", True),
        ("git add a && git commit -m 'a; b'", "git commit -m other", True),
        ("uv run pytest -q", "uv run pytest tests", True),
        ("rm -r build", "rm -r build", True),
        ("curl -s localhost:3000/a", "curl -si http://localhost:3000/b | head", True),
        ("curl -s localhost:3000/a", "curl -X DELETE localhost:3000/a", False),
        ("curl -s localhost:3000/a", "curl -s localhost:3000/a -o a.py", False),
        ("rm -r build", "rm -r src", False),
        ("npm test", "npm publish", False),
        ("npm run build", "npm run deploy", False),
        ("npm test", "npm test; rm a", False),
        ("npm test", "npm test\nrm a", False),
        ("npm test", "npm test & rm a", False),
        ("npm test", "npm test $(rm a)", False),
        ("npm test", "npm test > a", False),
        ("npm test", "cat a > b", False),
        ("npm test", "PATH=. npm test", False),
        ("python -c 'print(1)'", "python -c 'import os'", False),
        ("python -m pytest", "python -m pip install x", False),
        ("uv run pytest", "uv run rm a", False),
        ("git checkout main", "git checkout .", False),
        ("git -C a status", "git -C a reset --hard", False),
        ("make -j2 test", "make -j2 clean", False),
        ("make test", "make test clean", False),
        ("make build", "make  'build' 2>&1 | tail -5", True),
        ("python3 manage.py test", "python3 manage.py test shop.tests -k cart", True),
        ("python3 manage.py test", "python3 manage.py flush --noinput", False),
        ("node cli.js list", "node cli.js purge", False),
        ("npm install", "npm install left-pad", False),
        ("rm -r test", "rm -r test src", False),
        ("pytest -q", "pytest -vv --tb=short tests/test_*.py 'a.py::b[1]'", True),
        ("pytest -q", "pytest --basetemp=src", False),
        ("pytest -q", "pytest '--base'temp src", False),
        ("pytest -q", "pytest @options", False),
        ("pytest -q", "pytest $OPTIONS", False),
        ("pytest -q", "pytest {a,--basetemp=src}", False),
        ("pytest --basetemp tmp", "pytest --basetemp src", False),
        ("pytest --collect-only", "pytest", False),
        ("npx jest --runInBand a.test.js", "npx jest --runInBand b.test.js", True),
        ("npx jest", "npx jest -u", False),
        ("go test -race ./...", "go test -race ./cart/... -run TestSum", True),
        ("X=1 timeout 60 pytest a", "X=1 timeout 60 pytest b", True),
        ("source env && pytest a", "source env && pytest b", True),
        ("git commit -m a", "git commit -m a --amend", False),
        ("rm -r build", "cd src && rm -r build", False),
        ("echo a | xargs rm", "ls | xargs rm", False),
        ("npm test", "((PATH=1)); npm test", False),
        ("npm test", "echo ${X:=1}; npm test", False),
        ("npm test", "npm test\n\\rm a", False),
        ("npm test", "npm test; cat <<E\n`rm a`\nE", False),
    ],
)
def test_always_covers_only_commands_like_the_one_shown(allowed, other, covered):
    assert (kinds_of(other) <= kinds_of(allowed)) == covered


def test_read_only_mode_asks_nothing_and_changes_nothing(method, files, toolbox, use, user):
    toolbox.access.permissions.mode, before = "read_only", files()
    assert use("bash", command="cat a") == "one\n[exit code 0]"
    assert "read-only mode" in use("bash", command="rm a")
    assert "read-only mode" in use("bash", command="sleep 9", background=True)
    assert "read-only mode" in use("edit_file", path="a", old_string="one", new_string="two")
    assert user.asked == []
    assert files() == before
