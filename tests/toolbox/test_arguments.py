"""No argument is dropped in silence, and no call acts in another folder than it meant."""

import os

import pytest

from miniagent.toolbox import access
from tests.fake_server import FakeServer
from tests.support import DONE, TOOLS, bash, call, job, normalise, says


@pytest.fixture
def ask(toolbox):
    return lambda name, **given: toolbox.run(normalise(call(name, **given)), 1).message.content


@pytest.fixture
def outs(project):
    for name in ("out", "web/out"):
        (project / name).mkdir(parents=True)
    return lambda: sorted(str(path.relative_to(project)) for path in project.rglob("out"))


@pytest.mark.parametrize("key", ["workdir", "cwd", "working_directory"])
def test_a_command_runs_in_the_folder_that_it_names(ask, outs, key):
    assert "No such file" in ask("bash", command="true; rm -r out", **{key: "wbe"})
    ask("bash", command="true; rm -r out", **{key: "web"})
    assert outs() == ["out"]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("bash", {"command": "rm -r out", "dry_run": True}),
        ("bash", {"command": "rm -r out", "cmd": "ls"}),
        ("edit_file", {"path": "out/a", "content": "x", "append": True}),
        ("edit_file", {"path": "out/a", "old_string": "", "new_string": "x", "replace_all": True}),
        ("write_file", {"path": "out/a", "content": "x", "offset": 3}),
    ],
)
def test_an_unknown_argument_is_refused_by_name(ask, project, outs, name, given):
    assert f"{list(given)[-1]} is not an argument" in ask(name, **given)
    assert os.listdir(project / "out") == []


def test_what_is_ignored_or_changed_is_said(ask):
    result = ask("bash", command=["echo", "a  b"], description="Say it", timeout=120_000)
    assert result.splitlines() == [
        "a  b",
        "[description is not an argument of this tool, and was ignored]",
        "[the timeout was set to 3600 seconds]",
        "[exit code 0]",
    ]


def test_an_edit_with_the_range_of_its_read_is_made_only_in_its_one_place(ask, project):
    (project / "a").write_text("one\ntwo\ntwo\n")
    made = ask("edit_file", path="a", old_string="one", new_string="1", offset="1", limit="3")
    assert "[offset is not an argument of this tool, and was ignored]" in made
    assert "more than once" in ask("edit_file", path="a", old_string="two", new_string="2", offset=3, limit=1)
    assert (project / "a").read_text() == "1\ntwo\ntwo\n"


def test_a_refusal_names_the_arguments_in_no_syntax(ask):
    assert ask("edit_file", path="a", old_string="x") == (
        "Error: nothing was done: new_string is missing. "
        "The tool is edit_file, which needs path, old_string, new_string"
    )


def test_an_end_line_is_obeyed(ask, project):
    (project / "a").write_text("1\n2\n3\n4\n")
    assert ask("read_file", path="a", start_line=2, end_line="3").startswith("2\n3\n[lines 2-3")


@pytest.mark.parametrize("command", ["cd web", "cd web && ls", "export A=1", "source .venv/bin/activate"])
def test_the_model_is_told_that_the_shell_does_not_last(ask, outs, command):
    assert "the next command starts afresh in the project folder" in ask("bash", command=command)
    assert "cd and export do not last" in TOOLS[0]["function"]["description"]


def test_a_call_that_counts_on_a_cd_in_the_same_reply_is_not_run(outs):
    both = says("", call("bash", command="cd web"), call("bash", command="rm -r out"))
    with FakeServer([both, bash("cd web && rm -r out"), DONE]) as server:
        run = job(server)
    assert run.results[1].startswith("Error: not run")
    assert outs() == ["out"]


def test_the_schema_keeps_the_key_order_that_servers_rebuild():
    function = TOOLS[0]["function"]
    assert list(function) == ["name", "description", "parameters"]
    assert list(function["parameters"].items()) == [
        ("type", "object"),
        (
            "properties",
            {
                "command": {"type": "string"},
                "timeout": {"type": "integer"},
                "background": {"type": "boolean"},
            },
        ),
        ("required", ["command"]),
    ]


def test_a_pointer_with_a_space_opens_in_both_tools(toolbox, use):
    pointer = toolbox.keep("Application Support.txt", "kept")
    assert use("bash", command=f"cat {pointer}").startswith("kept")
    assert use("read_file", path=pointer).startswith("kept")


def test_on_a_disk_that_ignores_case_a_file_has_one_name(project, toolbox, monkeypatch):
    (project / "Readme.md").touch()
    monkeypatch.setattr(access, "IGNORES_CASE", True)
    monkeypatch.setattr(os.path, "lexists", lambda path: True)  # as it is for any spelling there
    shouted = str(project.parent / "PROJECT" / "README.MD")
    assert toolbox.access.resolve(shouted, write=True) == project / "Readme.md"


def test_a_cd_holds_up_no_call_that_does_not_count_on_it(project, outs):
    (project / "README.md").write_text("Read me.\n")
    calls = [
        call("bash", command="cd web && ls"),
        call("bash", command="cat README.md"),
        call("read_file", path="README.md"),
    ]
    with FakeServer([says("", *calls), DONE]) as server:
        assert job(server).results[1:] == ["Read me.\n[exit code 0]", "Read me.\n"]
