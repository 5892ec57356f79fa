"""What `@` brings. The replies are scripted."""

import pytest

from miniagent.agent.mentions import mentions_in
from miniagent.history.events import Setup
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, SMOL, cli, job, text_of

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture
def files(project):
    (project / "src/pytest").mkdir(parents=True)
    (project / "src/big.py").write_text("".join(f"def part_{n}():\n    return {n}\n" for n in range(1, 601)))
    (project / "rows.csv").write_text("".join(f"{n},row\n" for n in range(1, 3001)))
    (project / "a b.png").write_bytes(PNG)
    (project / "at 1.02\u202fPM.png").write_bytes(PNG)
    (project.parent / "shot.png").write_bytes(PNG)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(@src/big.py:20-10), @rows.csv#L3.", ["src/big.py:10-20", "rows.csv:3-3"]),
        ('@src/, and @"a b.png" or @a\\ b.png', ["src", "a b.png"]),
        ("@at\\ 1.02\u202fPM.png is it", ["at 1.02\u202fPM.png"]),
        ("看@rows.csv的内容", ["rows.csv"]),
        ("@src/bigg.py @lib/ @src/other", ["src/bigg.py", "lib", "src/other"]),
        ("me@rows.csv @property @types/node @pytest.fixture @app.get('/') @@ -1 +1 @@", []),
    ],
)
def test_what_counts_as_a_mention(project, files, text, expected):
    assert [str(mention) for mention in mentions_in(text, project)] == expected


@pytest.mark.parametrize(
    ("mention", "sent", "unsent", "said"),
    [
        ("rows.csv:2999-4000", "2999,row\n3000,row", "2998,row", ""),
        ("rows.csv:100-3000", "100,row\n101,row", "3000,row", "the model gets lines 100-"),
        ("rows.csv:4000", "", ",row", "has only 3000 lines"),
        ("rows.csv", "5,row", "6,row", "the model gets its first lines"),
        ("src/big.py", "part_1", "return 600", "too large to send whole"),
        ("src/bog.py", "", "part_1", "Did you mean src/big.py?"),
        ("../", "", "shot.png", "outside the project"),
    ],
)
def test_the_user_is_told_of_all_that_is_not_sent(files, mention, sent, unsent, said):
    with FakeServer([DONE]) as server:
        run = job(server, "--without", "finder", text=f"Explain @{mention}")
    assert sent in text_of(server.requests[0]) and unsent not in text_of(server.requests[0])
    assert said in run.shown if said else "@" not in run.shown


def test_a_file_that_fits_comes_whole_though_it_takes_several_reads(project, files):
    with FakeServer([DONE]) as server:
        run = job(server, "--window", 32000, "--without", "finder", text="Explain @src/big.py")
    assert all(f"return {number}\n" in text_of(server.requests[0]) for number in range(1, 601))
    assert "too large" not in run.shown


def images_in(request):
    contents = [message["content"] for message in request["messages"]]
    return [part for parts in contents if isinstance(parts, list) for part in parts if "image_url" in part]


@pytest.mark.parametrize("model", ["Qwen3.5-9B", "gemma-3-4b", "SmolLM3-3B"])
def test_an_image_is_sent_in_every_form_of_call_and_counts_become_estimates(files, model):
    with FakeServer([DONE]) as server:
        run = job(server, "--model", model, "--tokenizer", SMOL, text="Compare @../shot.png with @rows.csv:1")
    assert images_in(server.requests[0]) == [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    ]
    assert "Compare @../shot.png" in str(server.requests[0]) and "1,row" in str(server.requests[0])
    assert run.of(Setup)[0].ruler.exact and "(estimate)" in run.shown
    assert cli("replay", run.path).exit_code == 0


def test_a_model_that_reads_only_text_is_told_that_there_was_an_image(files):
    refusal = Turn(status=400, body={"error": "Only 'text' content type is supported."})
    props = {"/props": {"default_generation_settings": {"n_ctx": 8192}, "modalities": {"vision": False}}}
    for script, routes, said in [([refusal, DONE], {}, "refuses images"), ([DONE], props, "reads only text")]:
        with FakeServer(script, routes=routes) as server:
            run = job(server, text='See @"a b.png"')
        assert run.code == 0 and said in run.shown
        assert "is not shown" in text_of(server.requests[-1])
        assert cli("replay", run.path).exit_code == 0


def test_a_command_or_a_pipe_cannot_send_an_image_from_elsewhere(project, files):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/look.md").write_text("See @../shot.png")
    with FakeServer([DONE]) as server:
        run = job(server, text="/look", input="And @../shot.png")
    assert not images_in(server.requests[0]) and "you did not type its name" in run.shown
