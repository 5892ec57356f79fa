"""Found code in a request, and in `miniagent find`."""

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.found import show_found
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.finder import Found, Index
from tests.fake_server import FakeServer
from tests.finder.projects import BASKET, SHOP, filler, write
from tests.support import DONE, bash, cli, confined, edit, job, text_of

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"


@pytest.fixture
def agent(project):
    write(project, SHOP)
    with open_agent(Settings(model="scripted", budget=3000), Place(project), Silent(), reference=[]) as talk:
        yield talk.begin(talk.opening("Fix it."))


def show(agent, units, paths=()):
    start = len(agent.session.context.history)
    show_found(agent.session, agent.toolbox, Found(units, paths))
    return [
        message.content
        for message in agent.session.context.history[start:]
        if message.origin == "briefing" and message.content
    ]


def test_neighbours_are_joined_and_a_gap_is_marked(agent, project):
    units = Index(project).units("src/shop/basket.py")
    joined, apart, others = show(
        agent, [units[30], units[1], units[0]], ["src/shop/basket.py", "docs/basket.md"]
    )
    assert joined.startswith(filler("above", 2).rstrip() + "\n[lines 1-6 of")
    assert apart.startswith("def above30(value):\n    return value + 30\n[above30: lines 121-122 of")
    assert others.endswith(": docs/basket.md")


def test_what_is_in_view_comes_again_only_when_it_has_changed(agent, project):
    units = Index(project).units("src/shop/shipping.py")
    assert show(agent, units) == [SHOP["src/shop/shipping.py"]]
    assert show(agent, units) == []
    write(project, {"src/shop/shipping.py": "def postage():\n    return 0\n"})
    assert show(agent, units) == ["def postage():\n    return 0\n"]


def test_found_code_leaves_room_for_the_work(agent, project):
    write(project, {"long.py": filler("long", 400).replace("value +", "value + " * 30)})
    assert show(agent, Index(project).units("long.py")[::3])
    assert agent.session.counter.count(agent.session.context.messages) < 2000


@pytest.mark.parametrize("calls", ["native", "plain"])
def test_found_code_is_masked_can_be_edited_and_replays_alone(project, monkeypatch, calls):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", calls)
    path = "src/shop/basket.py"
    write(
        project,
        SHOP
        | {path: SHOP[path].replace("        if percent", f'        key = "{TOKEN}"\n        if percent')},
    )
    with FakeServer([edit(path, "total * percent", "total * percent / 100"), DONE]) as server:
        run = job(server, text="apply_discount takes too much off")
    assert "return self.total * percent\n" in text_of(server.requests[0])
    assert TOKEN not in run.path.read_text()
    assert "percent / 100" in (project / path).read_text()
    (project / path).unlink()
    assert cli("replay", run.path).exit_code == 0


def test_find_shows_a_person_the_code(project):
    write(project, SHOP | {"src/shop/keys.py": f'def sign_in():\n    return "{TOKEN}"  # \x1b[2J\n'})
    shown = cli("find", "-", input="apply_discount fails").stdout
    assert shown.startswith("==> src/shop/basket.py:24")
    assert BASKET.partition("\n")[2] in shown
    shown = cli("find", "sign_in").stdout
    assert "def sign_in" in shown and TOKEN not in shown and "\x1b" not in shown
    assert "==>" not in cli("find", "Commit", "what is staged").stdout


@confined
@pytest.mark.parametrize("mode", ["ask", "read_only"])
def test_the_model_runs_find_unasked(project, monkeypatch, mode):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    write(project, SHOP | {"click.py": "raise SystemExit", "large.txt": "filler\n" * 50_000})
    replies = [bash('miniagent find "apply_discount"'), DONE]
    with open_agent(
        Settings(model="scripted"), Place(project, mode=mode), Silent(), reference=replies
    ) as talk:
        assert talk.send("Look.").status == "done"
        result = talk.agent.session.context.history[-2].content
    assert "def apply_discount" in result
    assert result.endswith("[exit code 0]") and "read-only" not in result


@pytest.mark.parametrize(
    ("text", "is_shown"),
    [
        ("Fix apply_discount.", True),
        ("Use apply_discount in @docs/", False),
        ("See @apply_discount.png", False),
    ],
)
def test_only_what_is_marked_is_shown_and_an_images_name_is_not_searched_for(project, text, is_shown):
    write(project, SHOP | {"apply_discount.png": "GIF8"})
    with FakeServer([DONE] * 3) as server:
        job(server, text=text)
    assert ("cannot exceed" in str(server.requests[0])) == is_shown
