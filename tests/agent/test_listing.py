import pytest

from miniagent.agent.listing import describe_folder
from miniagent.agent.system_prompt import SYSTEM, system_prompt
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.tokens.estimate import cautious
from miniagent.wire import chat
from miniagent.wire.text_calls import PLAIN_GUIDE
from tests.support import TOOLS


def make(root, *names, text=""):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_the_source_and_the_tests_come_before_the_docs(project):
    make(project, *(f"docs/page_{n}.md" for n in range(60)), *(f"examples/demo_{n}.py" for n in range(60)))
    make(project, *(f"src/shop/part_{n}.py" for n in range(60)), *(f"tests/test_{n}.py" for n in range(60)))
    make(project, "src/shop/zoning.py", text="x = 1\n" * 100)
    top, source, tests = describe_folder(project, cautious).split("\n")
    assert top.endswith("holds: src/, tests/, docs/, examples/")
    assert source.startswith("src/shop/: part_0.py") and source.endswith("zoning.py and more")
    assert tests.startswith("tests/: test_0.py")


def test_a_small_folder_is_listed_whole(project):
    make(project, "a.py", "notes.txt", "data/rows.csv", "docs/api/index.md")
    assert describe_folder(project, cautious).split("\n") == [
        "At the start, the project folder holds: data/, docs/, a.py, notes.txt",
        "data/: rows.csv",
        "docs/: api/",
        "docs/api/: index.md",
    ]


def test_what_is_ignored_is_left_out(project):
    make(
        project, ".git/HEAD", "web/a.js", "web/b.log", "web/kept.log", "web/out/c.js", "web/node_modules/d.js"
    )
    make(project, ".gitignore", text="*.log\r\nout/\r\n")
    make(project, "web/.gitignore", text="!kept.log\n")
    assert describe_folder(project, cautious).endswith("\nweb/: a.js, kept.log")
    assert describe_folder(project / "web", cautious).endswith("holds: a.js, kept.log")
    assert describe_folder(project / "web/out", cautious).endswith("holds: c.js")


def test_an_ignore_file_with_a_bad_pattern_does_not_stop_the_start(project):
    make(project, "a.py", ".gitignore", text="[z-a]\n")
    assert describe_folder(project, cautious).endswith("holds: a.py")


def test_the_system_prompt_names_the_test_command_if_there_is_one(project):
    assert "tests run" not in system_prompt(project, "", cautious, 8000)
    make(project, "go.mod", "a_test.go")
    assert system_prompt(project, "", cautious, 8000).endswith("\nThe tests run with `go test ./...`.")


@pytest.mark.parametrize("calls", ["native", "json", "plain"])
def test_the_fixed_prompt_is_under_600_tokens(smol, project, calls):
    profile = Profile(calls=calls, call_guide=PLAIN_GUIDE if calls == "plain" else "")
    system = system_prompt(project, "", smol.text, 8000)
    request = str(chat.prompt([Message(role="system", content=system)], TOOLS, profile))
    assert SYSTEM[:40] in request and "symbol" in request
    assert smol.text(request) < 600
