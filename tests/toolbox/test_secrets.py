"""What the server and the trace get of a project's secrets, and what reaches the disk."""

import base64
import random

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.secrets import WorkspaceSecrets
from miniagent.secrets.masks import MASK
from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, call, edit, job, read, says

RANDOM = "q7Zp2Lx9Vb4Nc8Rt1Kw6"
ENV = f'DEBUG=true\r\nexport PLAIN="two words"\r\nHOST=db.internal # ours\r\nVENDOR={RANDOM}\r\n'
KEY_LINES = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(6)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])


def play(*replies):
    with FakeServer([*replies, DONE]) as server:
        run = job(server)
    return run, str(server.requests) + run.path.read_text()


def mask_of(project, value):
    return MASK.search(WorkspaceSecrets(project).mask(f"password = '{value}'"))[0]


def test_env_files_and_keys_show_their_names_and_not_their_values(project):
    (project / "api").mkdir()
    (project / "api/.env.local").write_text("\ufeff" + ENV)
    (project / "deploy.pem").write_text(PEM)
    (project / "pasted.txt").write_text(PEM.replace(KEY_LINES[3], KEY_LINES[3][::-1]))
    shell = bash("cat api/.env.local; cut -d= -f2 api/.env.local | tail -1; sed -n 3p deploy.pem")
    run, everything = play(
        read("api/.env.local"), shell, read("deploy.pem"), read("pasted.txt", offset=4, limit=2)
    )
    assert MASK.sub("M", run.results[0]) == 'DEBUG=true\nexport PLAIN="M"\nHOST=M # ours\nVENDOR=M\n'
    for value in ("two words", "db.internal", RANDOM, *KEY_LINES, KEY_LINES[3][::-1]):
        assert value not in everything


def test_a_known_key_in_the_rules_is_masked(project, monkeypatch):
    monkeypatch.setenv("DEPLOY_SECRET", f"/{RANDOM}")
    (project / "AGENTS.md").write_text(f"Deploy with /{RANDOM}.")
    _, everything = play()
    assert "Deploy with [secret:" in everything
    assert RANDOM not in everything


def test_an_ordinary_value_of_env_stays_in_source(project):
    (project / ".env").write_text("APP=storefront\n")
    assert WorkspaceSecrets(project).mask("import storefront") == "import storefront"


@pytest.mark.parametrize(("reveal", "shown"), [("VENDOR", [RANDOM]), (".env", [RANDOM, "db.internal"])])
def test_the_user_can_reveal_a_name_or_a_file(project, reveal, shown):
    (project / ".env").write_text(ENV)
    masked = WorkspaceSecrets(project, reveal=[reveal]).mask(ENV)
    assert [value for value in (RANDOM, "db.internal") if value in masked] == shown


def test_a_masked_line_is_edited_and_copied_with_its_real_value(project):
    (project / "db.py").write_text("password = 'otter42!'  # old\n")
    mask = mask_of(project, "otter42!")
    play(edit("db.py", f"'{mask}'  # old", f"'{mask}'  # new"), edit("copy.py", "", f"word = '{mask}'\n"))
    assert (project / "db.py").read_text() == "password = 'otter42!'  # new\n"
    assert (project / "copy.py").read_text() == "word = 'otter42!'\n"


def test_the_users_own_secret_is_edited_where_it_is_and_not_spread(project):
    (project / ".env").write_text(f"VENDOR={RANDOM}\n")
    mask = mask_of(project, RANDOM)
    run, _ = play(
        edit(".env", f"VENDOR={mask}", f"SUPPLIER={mask}"),
        edit(".env.example", "", f"SUPPLIER={mask}\n"),
        edit("guess.py", "", "key = '[secret:abc]'"),
    )
    assert (project / ".env").read_text() == f"SUPPLIER={RANDOM}\n"
    assert [path.name for path in project.iterdir()] == [".env"]
    assert "is a mask for one of the user's secrets" in run.results[1]
    assert "its value is not known" in run.results[2]


@pytest.mark.parametrize("password", ["Wint3rHarbor7", "opensesame"])
def test_a_value_that_was_put_back_does_not_come_out_bare(project, password):
    (project / "db.yml").write_text(f"password: {password}\n")
    mask = mask_of(project, password)
    run, everything = play(read("db.yml"), bash(f"grep -o -F '{mask}' db.yml"))
    assert run.results[1].startswith(mask)
    assert password not in everything


def test_a_value_that_was_masked_stays_masked_without_its_name(project):
    (project / "db.yml").write_text("password: Wint3rHarbor7\n")
    _, everything = play(read("db.yml"), bash("cut -d: -f2 db.yml"))
    assert "Wint3rHarbor7" not in everything


def test_an_env_file_that_is_new_or_elsewhere_is_masked(project):
    (project.parent / "prod.env").write_text("LICENCE=north-gate\n")
    (project / "download").write_text("HOST=db.internal\n")
    copy = bash("mkdir api; cp download api/.env.staging; cd api; cat .env.staging")
    _, everything = play(copy, bash("cat ../prod.env"))
    assert "db.internal" not in everything
    assert "north-gate" not in everything


@pytest.mark.parametrize(("more", "said"), [(0, "what the file has"), (999, "The nearest lines")])
def test_a_refused_edit_does_not_quote_the_middle_of_a_key(project, more, said):
    lines = PEM.split("\n")
    (project / "notes.txt").write_text("\n".join([*lines[:4], "x" * 64, *lines[4:], *["a note"] * more]))
    run, everything = play(edit("notes.txt", "x" * 63 + "y", "z"))
    assert said in run.results[0]
    assert [line for line in KEY_LINES if line in everything] == []


def test_a_background_jobs_last_lines_are_masked_before_they_are_cut(project):
    (project / "long.txt").write_text("\n".join([PEM.split("\n")[0], *KEY_LINES, *KEY_LINES, "failed\n"]))
    late = bash("echo up; until [ -e go ]; do sleep 0.05; done; cat long.txt; exit 1", background=True)
    _, everything = play(late, bash("touch go; sleep 0.5"))
    assert "has ended with exit code 1" in everything
    assert [line for line in KEY_LINES if line in everything] == []


def test_the_users_recalled_command_never_writes_a_mask(project):
    with (
        FakeServer() as server,
        open_agent(Settings(base_url=server.url), Place(project), Silent()) as conversation,
    ):
        line = f"echo API_KEY={RANDOM} >> saved"
        conversation.shell(conversation.secrets.mask(line), lambda text: None)
        with pytest.raises(MiniagentError, match="type the value"):
            conversation.shell("echo API_KEY=[secret:0a1b2c] >> saved", lambda text: None)
    assert (project / "saved").read_text() == f"API_KEY={RANDOM}\n"


def test_a_package_that_is_named_like_a_setting_and_a_password_is_worked_on(project):
    (project / ".env").write_text("APP_NAME=storefront\nPOSTGRES_PASSWORD=inventory\n")
    (project / "storefront").mkdir()
    (project / "inventory").mkdir()
    (project / "inventory/stock.py").write_text("from inventory import units\n")
    run, _ = play(
        bash("ls"),
        read("inventory/stock.py"),
        edit("storefront/a.py", "", "import inventory\n"),
        read(".env"),
    )
    assert run.results[0].startswith("inventory\nstorefront\n")
    assert run.results[1] == "from inventory import units\n"
    assert (project / "storefront/a.py").read_text() == "import inventory\n"
    assert MASK.sub("M", run.results[3]) == "APP_NAME=storefront\nPOSTGRES_PASSWORD=M\n"


def test_a_mask_in_a_path_names_the_real_file_or_is_refused(project):
    (project / ".env").write_text(f"BUCKET=north-gate\nVENDOR={RANDOM}\nDEPLOY_KEY={RANDOM[::-1]}\n")
    (project / RANDOM).mkdir()
    setting, folder, key = (mask_of(project, value) for value in ("north-gate", RANDOM, RANDOM[::-1]))
    writes = [edit(f"{mask}/a.txt", "", "text\n") for mask in (setting, folder, key, "[secret:0a1b2c]")]
    run, _ = play(*writes, read(f"{folder}/a.txt"))
    assert {path.name for path in project.iterdir()} == {".env", "north-gate", RANDOM}
    assert "cannot name a new file" in run.results[2]
    assert "its value is not known" in run.results[3]
    assert run.results[4] == "text\n"
    assert RANDOM not in str([message for message in run.history if message.role == "tool"])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_that_was_read_whole_with_masks_is_written_anew_with_its_values(project, ending):
    text = 'connect(password="testpass123")\nassert stored != "testpass123"\n'
    (project / "db.py").write_bytes(text.replace("\n", ending).encode())

    def rewrite(request):
        return says(
            "", call("write_file", path="db.py", content=request["messages"][-1]["content"] + "x = 1\n")
        )

    run, _ = play(read("db.py"), rewrite)
    assert "testpass123" not in str(run.history)
    assert (project / "db.py").read_text() == text + "x = 1\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_an_env_file_in_another_encoding_is_masked(project, encoding):
    (project / ".env").write_bytes(f"{ENV}DB_PASSWORD=opensesame\r\nOWNER=Zoë Harbor\r\n".encode(encoding))
    run, _ = play(bash("echo start; cat .env"), bash("tr -d '\\0' < .env"), bash("echo $(echo open)sesame"))
    legible = "".join(run.results).replace("\ufffd", "")
    assert legible.count("DB_PASSWORD=") == 2
    for value in ("two words", "db.internal", RANDOM, "opensesame", "Harbor"):
        assert value not in legible


def stopped_job_with_check(project, server, value):
    (project / "check.sh").write_text('test -f fixed && test "$GIVEN" = "$(cat wanted)"')
    (project / "wanted").write_text(value)
    run = job(server, "--check", f"GIVEN='{value}' sh check.sh", "--max-turns", 1)
    assert run.code == 1
    return run.path


@pytest.mark.parametrize("value", ["testing", "db.internal", RANDOM, "Pa$$ w0rd!"])
def test_resume_runs_the_real_check(project, value):
    (project / ".env").write_text(f"GIVEN='{value}'\n")
    with FakeServer([bash("ls"), bash("touch fixed"), DONE]) as server:
        path = stopped_job_with_check(project, server, value)
        assert Run(path, "--yes", "--max-turns", 9, command="resume").json["accepted"]
    assert (value in path.read_text()) == (value == "testing")


def test_resume_asks_for_a_check_whose_secret_cannot_be_had(project):
    with FakeServer([bash("ls"), bash("touch fixed"), DONE]) as server:
        path = stopped_job_with_check(project, server, f"ghp_{RANDOM}")
        refused = Run(path, "--yes", command="resume")
        assert (refused.code, len(server.requests)) == (2, 1)
        assert "again with --check" in " ".join(refused.shown.split())
        check = f"GIVEN=ghp_{RANDOM} sh check.sh"
        assert Run(path, "--yes", "--max-turns", 9, "--check", check, command="resume").json["accepted"]
    assert RANDOM not in path.read_text()


def test_a_key_file_is_written_anew_only_with_all_its_values(project):
    (project / ".env").write_text(f"DEBUG=true\nVENDOR={RANDOM}\n")
    texts = [f"DEBUG=true\nVENDOR={value}\nPORT=80\n" for value in ("your-key", mask_of(project, RANDOM))]
    run, _ = play(read(".env"), *(says("", call("write_file", path=".env", content=text)) for text in texts))
    assert "this would lose one" in run.results[1]
    assert (project / ".env").read_text() == f"DEBUG=true\nVENDOR={RANDOM}\nPORT=80\n"
