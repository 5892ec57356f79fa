"""What a daily user does, in a real terminal. The replies are scripted."""

import re
import sys
import threading

from tests.cli.terminal import CLEAR, DOWN, TAB, Terminal
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, edit, job, says, text_of

IMPATIENT = [
    sys.executable,
    "-c",
    "import miniagent.cli.ui.live_run, miniagent.cli as cli; cli.ui.live_run.LONG_SECONDS = 1; cli.main()",
]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_the_model_gets_the_source_the_lines_and_the_folder_and_a_table_keeps_its_text(project, home):
    write(project, {f"docs/page_{n}.rst": "x" for n in range(60)} | {"tests/test_config.py": "x = 1\n"})
    write(project, {"src/config.py": "".join(f"option_{n} = {n}\n" for n in range(1, 900))})
    write(project, {f"src/builders/{name}.py": "x = 1\n" for name in ("html", "latex")})
    cells = [f"{word}/".ljust(45, word[0]) + "_end" for word in ("alpha", "bravo", "delta")]
    table = f"| One | Two | Three |\n|-|-|-|\n| {' | '.join(cells)} |"
    with FakeServer([says(f"{table}\n\nFirst."), says("| Type |\n|-|\n| `int | None` here |")]) as server:
        write(home, {"Config.toml": f'base_url = "{server.url}"'})
        with Terminal(columns=110) as terminal:
            terminal.enter("Explain @src/config.py:100-120", r"lines 100-120.*No file was changed")
            shown = terminal.text.partition("Three")[2].partition("First.")[0]
            assert sorted(re.sub(r"[\s─]", "", shown)) == sorted("".join(cells))
            terminal.press("\x1b[200~'/a b.png' \x1b[201~")
            terminal.see("> @'/a b.png'$")
            terminal.enter(
                "And @src/builders/ or @src/bilders/?", r"bilders is not sent.*int \| None here.*No file"
            )
    system, first = server.requests[0]["messages"][0]["content"], text_of(server.requests[0])
    assert "config.py" in system and "test_config.py" in system
    assert re.findall(r"option_(\d+)", first) == [str(number) for number in range(100, 121)]
    assert "src/builders/: html.py, latex.py" in text_of(server.requests[1])


def test_diffs_going_back_and_no_lost_words(project):
    write(
        project,
        {
            "a.py": "x = 1\n",
            ".claude/commands/raise.md": "Raise $ARGUMENTS.",
            ".claude/commands/empty.md": "",
        },
    )
    script = [DONE, edit("a.py", "1", "2"), edit("b.py", "", "y = 1\n"), DONE, says("Afresh")]
    with FakeServer(script) as server, Terminal("Hello.", "--yes", "--base-url", server.url) as terminal:
        terminal.see("No file was changed")
        terminal.press("/rai")
        terminal.see(r"/raise +Raise \$ARGUMENTS")
        terminal.enter(f"{CLEAR}/ra{TAB} x", "Files changed: a.py, b.py")
        assert server.requests[1]["messages"][-1]["content"] == "Raise x."
        terminal.enter("/diff --stat", r"a.py \| \+1 -1\n b.py \| \+1 -0, added\n 2 files changed")
        terminal.enter("/diff b.py", r"> /diff b.py\n--- /dev/null\n\+\+\+ b/b.py\n[^\n]*\n\+y = 1\n+>$")
        (project / "b.py").write_text("mine\n")
        terminal.enter("/undo", "Go ahead")
        terminal.enter("wait, keep it", "Nothing was changed.*> wait, keep it$")
        terminal.enter(f"{CLEAR}/rewind 1", r"Go ahead\? \S+ or \S+\n>$")
        terminal.enter("y", "Rewound 1 request.*> /raise x$")
        assert [(project / name).read_text() for name in ("a.py", "b.py")] == ["x = 1\n", "mine\n"]
        terminal.enter(" slowly", "\nAfresh")
        terminal.enter("/empty and my words", "has no text.*> /empty and my words$")
    assert server.requests[-1]["messages"][3:] == [{"role": "user", "content": "Raise x slowly."}]


def test_picking_thinking_and_the_bell(project):
    models = {"/v1/models": {"data": [{"id": "Qwen3-8B"}, {"id": "Qwen3-4B"}]}}
    thought = says("Quick").model_copy(update={"reasoning": f"{'I wonder. ' * 9}Decided."})
    slow = threading.Event()
    with FakeServer(
        [says("Old answer"), thought, Turn(edit("a", "", "1"), wait=slow), DONE], routes=models
    ) as server:
        job(server, "--model", "Qwen3-8B", text="Old request")
        with Terminal("--base-url", server.url, "--model", "Qwen3-8B", program=IMPATIENT) as terminal:
            terminal.enter("/model", r"1  Qwen3-8B \(in use\)\n  2  Qwen3-4B")
            terminal.enter("not now please", "back at the prompt.*> not now please$")
            terminal.enter(f"{CLEAR}/model", "Which model")
            terminal.enter(DOWN + DOWN, "Qwen3-4B at http")
            terminal.enter("/resume", "1  .*Old request\nWhich one")
            terminal.enter("1", "Resumed in.*Old answer")
            terminal.enter("Go on.", "\nQuick")
            assert "Decided." not in terminal.text
            terminal.enter("/thinking", "Reasoning is shown.*Decided")
            terminal.enter("/thinking off", "Thinking is off")
            terminal.bells.clear()
            terminal.enter("Make a.", "reading the prompt.*, 2 s")
            terminal.enter("/thinking hide", "Reasoning is hidden")
            assert not terminal.bells
            slow.set()
            terminal.see("Allow this edit")
            terminal.enter("y", "Files changed: a")
            assert terminal.bells
    assert server.requests[1]["model"] == "Qwen3-4B" and "Old request" in text_of(server.requests[1])
    assert server.requests[2]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_start_that_fails_names_its_cause_and_gives_back_what_was_typed(project):
    (project / "AGENTS.md").write_bytes("Be brief.".encode("utf-16-le"))
    with FakeServer() as server, Terminal("My long request", "--base-url", server.url) as terminal:
        assert terminal.exit_code() == 2
    assert re.search(
        "Notsent:Mylongrequest.*saveitasUTF-8", "".join(terminal.text.split())
    )  # however it wraps
    assert not server.requests
