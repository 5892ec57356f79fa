"""Rules, commands and skills. The replies are scripted."""

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.agent.own_words import describe_own_words
from miniagent.agent.own_words.commands import OwnCommand, expand, find_commands
from miniagent.agent.own_words.skills import describe_skills, find_skills
from miniagent.agent.system_prompt import system_prompt
from miniagent.config import Settings, load_settings
from miniagent.errors import MiniagentError
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.trace.store import new_header
from miniagent.wire import chat
from miniagent.wire.text_calls import PLAIN_GUIDE
from tests.fake_server import FakeServer
from tests.support import DONE, TOOLS, Run, bash, confined, edit, job, prose, read, text_of

FOR_MCP = 80  # tokens


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def skill(folder, name, description, body="Step one."):
    write(folder / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")


def many_skills(folder, count):
    for number in range(count):
        skill(folder, f"chore-{number}", prose(4, number).replace("\n", " "))


@pytest.mark.parametrize(
    ("text", "typed", "expected"),
    [
        ("Move $ARGUMENTS[0] to $ARGUMENTS[1]$ARGUMENTS[2].", '"a b" c', "Move a b to c."),
        ("Move $ARGUMENTS[0].", "a and hurry", "Move a.\n\na and hurry"),
        ("Fix $ARGUMENTS, then $ARGUMENTS.", "a \\1 $1", "Fix a \\1 $1, then a \\1 $1."),
        ("Review.", "only\nthe docs", "Review.\n\nonly\nthe docs"),
        ("Move $1 to $2.", '"a b" c', "Move a b to c."),
        ("Move $1.", "a and hurry", "Move a.\n\na and hurry"),
        ("awk '{print $1}' on $ARGUMENTS, for $1.50", "log", "awk '{print $1}' on log, for $1.50"),
    ],
)
def test_every_word_after_a_command_reaches_the_model(text, typed, expected):
    assert expand(f"/Go {typed}", {"/go": OwnCommand("", text)}) == expected


def test_commands_come_from_every_folder_and_the_projects_win(project, home):
    write(
        project / ".claude/commands/git/Sum up.MD",
        "\ufeff\r\n---\r\nDescription:\xa0Use when: asked\r\n---\r\nSum.\r\n",
    )
    write(project / ".miniagent/commands/fix.md", "# Ours")
    write(home / "user/.claude/commands/fix.md", "Mine")
    write(home / "commands/plan.md", "---\nargument-hint: [a] [b]\n---\nPlan")
    assert find_commands(project) == {
        "/fix": OwnCommand("Ours", "# Ours"),
        "/git:sum-up": OwnCommand("Use when: asked", "Sum."),
        "/plan": OwnCommand("Plan", "Plan", "[a] [b]"),
    }


def test_a_projects_files_are_only_text(project):
    write(
        project / ".claude/commands/go.md",
        "---\nallowed-tools: Bash(*)\n---\n!touch a\n!`touch b` $ARGUMENTS",
    )
    with FakeServer([bash("touch c"), DONE]) as server:
        run = Run("-p", "/go $(touch d)", "--base-url", server.url)
    assert server.requests[0]["messages"][1]["content"] == "!touch a\n!`touch b` $(touch d)"
    assert run.code == 1
    assert [path.name for path in project.iterdir()] == [".claude"]


def test_a_link_out_of_the_project_is_not_followed(project):
    write(project.parent / "private/SKILL.md", "---\ndescription: Private\n---\nPrivate")
    for name in ("AGENTS.md", ".claude/commands/go.md", ".agents/skills/go/SKILL.md"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).symlink_to(project.parent / "private/SKILL.md")
    said = describe_own_words(project, personal=True)
    assert ["leads out of the project" in line for line in said] == [True, True]
    with pytest.raises(MiniagentError, match="leads out of the project"):
        expand("/go", find_commands(project))


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("No header.", "utf-8", "needs a `description:`"),
        ('---\nname: x\ndescription: "open\n---\n', "utf-8", "not valid YAML"),
        ("---\ndescription: Fine\n---\n", "utf-16-le", "save it as UTF-8"),
        (f"---\ndescription:\n {'[' * 5000}\n---\n", "utf-8", "over the limit"),
    ],
    ids=["no header", "open quote", "UTF-16", "deep"],
)
def test_a_faulty_skill_is_named_and_the_others_stay(project, text, encoding, cause):
    write(project / ".agents/skills/bad/SKILL.md", text, encoding)
    write(
        project / ".agents/skills/good/skill.md",
        "---\ndescription: >\n  Two\n  lines\nmetadata:\n  a: 1\n---\n",
    )
    warnings = []
    assert [each.description for each in find_skills(project, warnings.append, personal=True)] == [
        "Two lines"
    ]
    assert cause in warnings[0] and "bad/SKILL.md" in warnings[0]


@pytest.mark.parametrize("count", [1, 3, 12, 100])
def test_the_fixed_prompt_stays_within_700_tokens(smol, project, count):
    many_skills(project / ".agents/skills", count)
    skills = describe_skills(find_skills(project, personal=True), smol.text)
    assert ("chore-0" in skills) == (count < 100)
    for calls in ("native", "json", "plain"):
        profile = Profile(calls=calls, call_guide=PLAIN_GUIDE if calls == "plain" else "")
        system = Message(role="system", content=system_prompt(project, skills, smol.text, 8000))
        assert smol.text(str(chat.prompt([system], TOOLS, profile))) + FOR_MCP <= 700


@confined
def test_one_of_a_hundred_skills_is_suggested_found_and_read_but_not_changed(project, home):
    many_skills(project / ".claude/skills", 100)
    skill(home / "skills", "invoices", "Fill in PDF invoices.", "Use the blue form.")
    write(home / "config.toml", "seed = 1")
    path = home / "skills/invoices/SKILL.md"
    script = [bash('miniagent skills "a pdf"'), read(str(path)), edit(str(path), "blue", "red")]
    with FakeServer([*script, read(str(home / "config.toml")), DONE]) as server:
        run = job(server, text="Make the invoice for May.")
    line = f"{path}: Fill in PDF invoices."
    assert line in text_of(server.requests[0]) and "blue form" not in text_of(server.requests[0])
    assert "chore-" not in text_of(server.requests[0])
    assert run.results[0].startswith(line) and "blue form" in run.results[1]
    assert ["outside the project" in result for result in run.results[2:]] == [True, True]


def test_a_skill_that_the_user_calls_is_sent_whole(project):
    write(
        project / ".agents/skills/ship/SKILL.md",
        f"---\ndescription: Ship\ndisable-model-invocation: true\n---\n{prose(200)}",
    )
    with FakeServer([DONE]) as server:
        job(server, "--window", 32000, text="/ship 1.2")
    system, request, *_ = server.requests[0]["messages"]
    assert "ship" not in system["content"] and request["content"].endswith("SKILL.md\n\n1.2")
    assert all(line in text_of(server.requests[0]) for line in prose(200).split("\n"))


def test_personal_rules_come_first_and_the_start_stays_when_they_change(project, home):
    write(home / "agents.md", "Mine.")
    write(project / "AGENTS.md", "Ours.")
    with FakeServer([DONE, DONE]) as server:
        job(server)
        write(home / "agents.md", "Changed.")
        skill(project / ".agents/skills", "new", "Something new.")
        Run("-p", "More.", command="resume")
    first, second = (request["messages"][0]["content"] for request in server.requests)
    assert first == second and first.index("Mine.") < first.index("Ours.")


def test_a_task_gets_nothing_personal(project, home):
    write(home / "AGENTS.md", "Mine.")
    skill(home / "skills", "dates", "Parse dates.")
    place, header = Place(project), new_header("run", task="tasks/parse_date")
    with open_agent(Settings(model="scripted"), place, Silent(), header=header, reference=[DONE]) as talk:
        talk.send("Parse dates.")
    assert "Mine." not in talk.path.read_text() and "SKILL" not in talk.path.read_text()


def test_settings_are_found_in_any_letter_case(project, home):
    write(home / "Config.toml", "seed = 4")
    write(project / ".Miniagent.TOML", "budget = 5000")
    settings = load_settings({}, project)
    assert (settings.seed, settings.budget) == (4, 5000)
