import io
import os
import subprocess
import sys

import pytest
from rich.console import Console

from miniagent.cli.ui.desk import is_local
from miniagent.cli.ui.markdown import reply_markdown
from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, cli, confined, edit, job, read

pytestmark = pytest.mark.usefixtures("project")


def test_p_alone_does_one_job():
    with FakeServer([DONE]) as server:
        assert cli("--base-url", server.url, "-p", "Say it.").stdout == "Done.\n"


@pytest.mark.parametrize(
    ("words", "said"), [(["reusme"], "Did you mean 'resume'"), (["-y", "undo"], "before its options")]
)
def test_a_mistyped_command_is_not_sent_to_the_model(words, said):
    result = cli(*words)
    assert result.exit_code == 2
    assert said in result.stderr


@pytest.mark.parametrize(
    ("typed", "offered"), [("miniagent res", "resume"), ("miniagent run --read", "--read-only")]
)
def test_the_shell_completes_commands_and_options(typed, offered):
    asking = {"_MINIAGENT_COMPLETE": "zsh_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert offered in cli(env=asking, prog_name="miniagent").stdout.split("\n")
    assert "_MINIAGENT_COMPLETE=zsh_complete" in cli("completion", "zsh").stdout


def test_the_prompt_needs_no_heavy_import():
    code = "import sys, miniagent.cli.commands.chat; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"openai", "pydantic", "rich", "httpx2"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    "text",
    [
        "pkg/__init__.py and _a_",
        "2**3 and 4**5",
        "*.py or *.js",
        "src/**/a/**",
        "List<T> a[0](x) &amp; \\.",
        "a\nb",
    ],
)
def test_a_reply_is_shown_as_written(text):
    console = Console(file=io.StringIO(), width=80)
    console.print(reply_markdown(text))
    assert [line.rstrip() for line in console.file.getvalue().splitlines()] == text.split("\n")


@pytest.mark.parametrize(
    ("line", "local"),
    [
        ("/frob", True),
        ("/frob it", True),
        ("/Model x", True),
        ("/etc/hosts is odd", False),
        ("/tmp is full", False),
    ],
)
def test_an_unknown_word_stays_local_and_a_path_does_not(line, local):
    assert is_local(line) == local


@pytest.mark.parametrize("place", ["../other", "web"])
def test_resume_stays_in_its_folder_unless_a_run_is_named(project, monkeypatch, place):
    (project / "old.log").touch()
    (project / place).mkdir()
    with FakeServer([DONE, bash("rm old.log"), DONE]) as server:
        first = job(server)
        monkeypatch.chdir(project / place)
        refused = Run("-p", "Delete old.log", "--yes", command="resume")
        assert refused.code == 2
        assert first.path.stem in refused.shown
        assert (project / "old.log").exists()
        assert Run(first.path.stem, "-p", "Delete old.log", "--yes", command="resume").code == 0
    assert not (project / "old.log").exists()


def test_rules_come_from_the_repositorys_root_down_and_it_can_be_read(project, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / "packages/api").mkdir(parents=True)
    (project.parent / "AGENTS.md").write_text("Not ours.")
    (project / "AGENTS.md").write_text("\ufeffRoot rule.\r\n")
    (project / "CLAUDE.md").write_text("Not needed.")
    (project / "packages/CLAUDE.md").write_text("Middle rule.")
    (project / "packages/api/agents.md").write_text("Near rule.")
    (project / "package.json").write_text("{}")
    monkeypatch.chdir(project / "packages/api")
    with FakeServer([read("../../package.json"), edit("../../package.json", "{}", "[]"), DONE]) as server:
        run = job(server)
    system = server.requests[0]["messages"][0]["content"]
    assert [line for line in system.split("\n") if line.endswith("rule.")] == [
        "Root rule.",
        "Middle rule.",
        "Near rule.",
    ]
    assert "Not " not in system
    assert "Rules from ../../AGENTS.md, ../CLAUDE.md, agents.md" in run.shown
    assert run.results[0].startswith("{}")
    assert "read and not edited" in run.results[1]


@confined
def test_reading_needs_no_yes_in_a_script(project):
    (project / "a").write_text("needle\n")
    with FakeServer([bash("grep -r needle ."), DONE]) as server:
        run = Run("-p", "Find it.", "--base-url", server.url)
    assert run.code == 0
    assert run.results == ["./a:needle\n[exit code 0]"]


@confined
def test_a_setting_adds_a_writable_folder(project, home):
    (project.parent / "shared").mkdir()
    (home / "config.toml").write_text(f'writable = ["{project.parent}/shared"]')
    with FakeServer([bash("touch ../shared/a"), DONE]) as server:
        job(server)
    assert os.listdir(project.parent / "shared") == ["a"]


def test_a_task_is_never_run_unasked_and_unconfined(monkeypatch):
    monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: "")
    refused = Run("tasks/parse_date", "--model", "scripted")
    assert refused.code == 2
    assert "--yes runs them unconfined" in refused.shown
    assert Run("tasks/parse_date", "--model", "scripted", "--yes").code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
@confined
def test_without_bubblewrap_a_task_is_confined_and_needs_no_answer(monkeypatch):
    monkeypatch.setattr("miniagent.workspace.sandbox.METHODS", ("namespaces", "landlock"))
    run = Run("tasks/parse_date", "--model", "scripted")
    assert run.code == 0
    assert run.events[1].confinement == "landlock"
