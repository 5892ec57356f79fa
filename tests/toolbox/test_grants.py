"""Permissions that last, and what the user is shown of a command's changes. The replies are scripted."""

import asyncio
import shutil
import sys
from pathlib import Path

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.toolbox.grants import Grant, Grants, all_grants
from miniagent.toolbox.permissions import Answer
from miniagent.workspace.sandbox import Reach
from tests.acp.client import Client, connected
from tests.cli.terminal import Terminal
from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, cli, confined, edit, says

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
watched = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a command tried")


class User(Silent):
    def __init__(self, *answers):
        self.answers, self.asked, self.shown = list(answers), [], []

    def approve(self, call, action):
        self.asked.append(action)
        return Answer(self.answers.pop(0) if self.answers else "no")

    def preview(self, call, action):
        self.shown.append(action.text)


def converse(folder, script, *answers, mode="ask"):
    """One whole conversation. Returns its user, who also has the `results`."""
    user = User(*answers)
    with FakeServer([*script, DONE, DONE]) as server:
        settings = Settings(base_url=server.url, without=("finder",))
        with open_agent(settings, Place(folder, mode=mode), user) as talk:
            talk.send("Go.")
            user.results = [each.content for each in talk.agent.session.context.history if each.call_id]
    return user


@confined
@watched
def test_in_a_terminal_always_lasts_and_covers_what_was_seen(project):
    (project / "tests").mkdir()
    (project / "tests/test_a.py").write_text("def test_a(tmp_path):\n    assert 1 == 2\n")
    (project / "manage.py").write_text("import sys\nopen('ran', 'a').write(sys.argv[1] + ' ')\n")
    manage = f"{sys.executable} manage.py"
    first = [bash(PYTEST), bash("sed -i s/2/1/ tests/test_a.py"), bash(f"{manage} test")]
    first += [bash(f"{PYTEST} --junitxml=r.xml --collect-only"), says("First over")]
    second = [bash(f"{manage} test shop"), bash(f"{manage} flush --noinput")]
    second += [bash(f"{PYTEST} --junitxml=r.xml --collect-only --basetemp=tests"), says("Second over")]
    with FakeServer([*first, *second, bash(f"{manage} test"), DONE]) as server:
        with Terminal("Go.", "--base-url", server.url) as terminal:
            terminal.see(r"1 failed.*\$ sed.*It writes tests/test_a\.py\. Allow this command")
            terminal.enter("y", r"-    assert 1 == 2\n\+    assert 1 == 1.*It writes ran\. Allow")
            terminal.enter(
                "a",
                r"test`\s+with\s+any\s+tests.*It writes r\.xml\. Allow",
            )
            terminal.enter("a", "First over")
        with Terminal("Again.", "--base-url", server.url) as terminal:
            terminal.see(r"2 permissions from before.*flush --noinput\n[^$]*Allow this command")
            terminal.enter("n", r"--basetemp=tests\n[^$]*Allow this command")
            terminal.enter("n", "Second over")
            terminal.enter("/permissions", r"1\. [^\n]*manage\.py test` with any tests or files\n  2\. ")
            terminal.enter("/permissions revoke 1", r"Revoked: [^\n]*manage\.py test")
            terminal.enter("Once more.", r"Once more\..*Allow this command")
    assert (project / "ran").read_text() == "test test "
    assert not (project / ".pytest_cache").exists()


@confined
def test_a_job_without_a_terminal_has_this_projects_permissions_and_no_others(project, monkeypatch):
    (project / "a").write_text("1\n")
    converse(project, [bash("touch b"), edit("a", "1", "2")], "always", "always")
    assert sorted(path.name for path in project.iterdir()) == ["a", "b"]
    clone = shutil.copytree(project, project.with_name("clone"))
    for folder, code, text in ((project, 0, "3\n"), (clone, 1, "2\n")):
        monkeypatch.chdir(folder)
        with FakeServer([bash("touch c"), edit("a", "2", "3"), DONE, DONE]) as server:
            assert Run("-p", "Go.", "--base-url", server.url).code == code
        assert ((folder / "a").read_text(), (folder / "c").exists()) == (text, code == 0)
    listed = cli("-p", "/permissions revoke 1", "--cwd", project).stdout
    assert listed.startswith("Revoked: `touch` with any names\nAlways allowed in this project:\n  1. edits")
    assert "read-only" in converse(project, [bash("touch d")], mode="read_only").results[0]
    assert not (project / "d").exists()


@pytest.mark.parametrize("inside", ["state/miniagent", "."])
def test_the_model_cannot_write_its_own_permissions_or_settings(method, inside, project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_HOME", str(project / inside))
    Grants(project).add([Grant(kind="command", text="touch")])
    (project / inside / "config.toml").write_text("seed = 1\n")
    folder = next(all_grants().iterdir()).relative_to(project)
    forged = Grant(kind="network").model_dump_json()
    write = f"mkdir -p {folder}; echo '{forged}' > {folder}/a.json"
    script = [edit(f"{folder}/b.json", "", forged), edit(f"{inside}/config.toml", "1", "2"), bash(write)]
    converse(project, [*script, bash(f"mv state moved; {write}")], mode="yes")
    assert Grants(project).all() == [Grant(kind="command", text="touch")]
    assert (project / inside / "config.toml").read_text() == "seed = 1\n"


def test_a_permission_that_is_damaged_or_leads_elsewhere_allows_nothing(project, tmp_path):
    grants, folder = Grants(project), tmp_path.resolve() / "opened"
    grants.add([Grant(kind="network")])
    next(all_grants().glob("*/*.json")).write_bytes(b'{"kind": "netw\xff')
    folder.mkdir()
    grants.add([Grant(kind="folder", text=str(folder))])
    assert Grants(project).reach == Reach(writable=(folder,))
    folder.rmdir()
    folder.symlink_to(Path.home())
    assert Grants(project).reach == Reach()


def test_an_answer_that_cannot_be_stored_holds_for_now_and_the_user_is_told(project, home):
    all_grants().write_text("")
    said = []
    grants = Grants(project, said.append)
    grants.add([Grant(kind="edit")])
    assert grants.all() == [Grant(kind="edit")]
    assert "could not be stored" in said[0]


def test_revoking_takes_numbers_from_the_list_and_holds_in_other_conversations(project):
    ours, theirs = Grants(project), Grants(project)
    ours.add([Grant(kind="command", text="=rm -r build"), Grant(kind="edit"), Grant(kind="network")])
    for words in ("revoke", "revoke 0", "revoke 1 4", "revoke ²", "drop 1"):
        assert ours.review(words).startswith("Nothing was revoked")
    assert ours.review("Revoke 1, 3").startswith("Revoked: `rm -r build` word for word\nRevoked: the network")
    assert theirs.all() == [Grant(kind="edit")]
    assert theirs.review("revoke all") == "Revoked: edits"
    assert ours.review("") == "Nothing is always allowed in this project."


@confined
@pytest.mark.parametrize("setting", ["", "cache_dir = build/pytest"])
def test_a_test_run_is_never_asked_about_for_its_own_caches(setting, project, use, user):
    (project / "pytest.ini").write_text(f"[pytest]\nfilterwarnings = error\n{setting}\n")
    (project / "test_a.py").write_text(
        "def test_a(tmp_path):\n    (tmp_path / 'x').touch()\n\ndef test_b(tmp_path):\n    assert 0\n"
    )
    assert "1 failed, 1 passed in" in use("bash", command=PYTEST)
    if setting:  # the cache works, too
        assert "1 failed in" in use("bash", command=f"{PYTEST} --lf test_a.py").replace(", 1 deselected", "")
    assert user.asked == []


@confined
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_nor_is_a_run_that_writes_where_vitest_does(project, use, user):
    (project / "node_modules/vitest").mkdir(parents=True)
    (project / "run.js").write_text(
        "const fs = require('fs'), settings = 'node_modules/.vite-temp/settings.mjs'\n"
        "fs.mkdirSync('node_modules/.vite-temp', {recursive: true})\n"
        "fs.writeFileSync(settings, ''); fs.unlinkSync(settings); console.log('passed')\n"
        "try { fs.mkdirSync('node_modules/.vite/vitest/a', {recursive: true}) } catch {}\n"
    )
    assert use("bash", command="node run.js") == "passed\n[exit code 0]"
    assert "declined" in use("bash", command="mkdir -p node_modules/.vite/vitest 2> /dev/null")


@confined
@watched
def test_the_question_names_real_files_and_never_a_temporary_one(project, use, user):
    (project / "src").mkdir()
    for name in ("src/a.py", "src/b c.py", "script.sed"):
        (project / name).write_text("s/1/2/\n")
    reasons = {
        "sed -i -f script.sed src/*.py": "It writes src/a.py, src/b c.py.",
        "find . -name a.py | xargs sed -Ei s/1/2/": "It writes src/a.py.",
        "cd src && perl -pi -e s/1/2/ a.py": "It writes src/a.py.",
        "cp src/a.py src/new.py": "It writes src/new.py.",
        "rm -r src/a.py": "It removes src/a.py, and perhaps more.",
        "mv src lib": "It moves or replaces src.",
        "mktemp -p src": "It writes in src/.",
        "mktemp -d -p .": "It writes in the project folder.",
    }
    for command in reasons:
        use("bash", command=command)
    assert {action.text: action.reason for action in user.asked} == reasons


@confined
def test_a_long_diff_is_cut_and_names_the_rest_and_holds_no_secret(project):
    (project / ".env").write_text("API_KEY=sk-9f8e7d6c5b4a39281706\n")
    script = [bash("echo DEBUG=1 >> .env"), bash("git init -q"), bash("seq 500 > a; echo x > b")]
    script.append(bash("git add b; seq 60 | tee c > d"))
    secret, long, whole_files = converse(project, script, mode="yes").shown
    assert whole_files.endswith("\n+60\n@@ the diff goes on in d @@") and ".git" not in whole_files
    assert "+DEBUG=1" in secret
    assert "9f8e7d" not in secret
    assert long.endswith("\n+77\n@@ the diff goes on in a, b @@")


@confined
def test_an_editor_shows_a_commands_diff_and_lists_and_revokes(project):
    async def main(url):
        async with connected(Client("allow_always"), project, url) as client:
            await client.send("Go.")
            assert "+new" in client.calls()[0]["content"][-1]["content"]["text"]
        async with connected(Client(), project, url) as client:
            await client.send("/permissions")
            assert "1. `echo new > a` word for word" in client.text()
            await client.send("/permissions revoke 1")

    with FakeServer([bash("echo new > a"), DONE]) as server:
        asyncio.run(main(server.url))
    assert Grants(project).all() == []
