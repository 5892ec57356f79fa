import tomllib
from pathlib import Path

import pytest

from miniagent.config import api_url, load_settings
from miniagent.errors import MiniagentError


def test_flags_beat_the_environment_which_beats_the_files(home, project, monkeypatch):
    (home / "config.toml").write_text("budget = 1\nseed = 1\nmax_reply = 1\nwindow = 1")
    (project / ".miniagent.toml").write_text("budget = 2\nseed = 2\nmax_reply = 2")
    monkeypatch.setenv("MINIAGENT_BUDGET", "3")
    monkeypatch.setenv("MINIAGENT_SEED", "3")
    settings = load_settings({"budget": 4, "seed": None}, project)
    assert (settings.budget, settings.seed, settings.max_reply, settings.window) == (4, 3, 2, 1)


def test_a_repository_cannot_loosen_or_redirect(project):
    text = 'base_url = "http://example.invalid"\nnetwork = true\nyes = true\n[tuning]\nprompt = "@notes.txt"'
    (project / ".miniagent.toml").write_text(text)
    warnings = []
    assert load_settings({}, project, warnings.append) == load_settings({})
    assert "cannot set base_url, network, yes, prompt" in warnings[0]


def test_a_saved_key_goes_only_to_the_server_beside_it(home):
    (home / "config.toml").write_text('base_url = "localhost:1"\napi_key = "mine"')
    assert load_settings({}).api_key == "mine"
    assert load_settings({"base_url": "localhost:2"}).api_key is None


def test_a_file_as_users_save_it(home):
    (home / "config.toml").write_bytes(
        b'\xef\xbb\xbf\r\nBase-URL = "localhost:1/"\r\n\r\nstrategy = "Layered"\r\n'
    )
    settings = load_settings({})
    assert (settings.base_url, settings.strategy) == ("http://localhost:1/v1", "layered")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"budgett = 1", "`budgett` is not a known key"),
        (b"budget = -1", "`budget` should be greater than 0"),
        (b"budget = ", "cannot read"),
        ("budget = 1".encode("utf-16"), "save it as UTF-8"),
        (b"budget = 1\nBudget = 2", "given twice"),
        (b'base_url = "http://me:word@localhost"', "no password"),
    ],
)
def test_a_bad_file_names_its_fault(home, data, said):
    (home / "config.toml").write_bytes(data)
    with pytest.raises(MiniagentError, match=said):
        load_settings({})


@pytest.mark.parametrize(
    "written", ["localhost:8080", "http://localhost:8080/", "http://localhost:8080/v1/chat/completions"]
)
def test_addresses_as_people_write_them(written):
    assert api_url(written) == "http://localhost:8080/v1"


def test_format_1_opens_whole(home):
    text = (Path(__file__).parent / "formats/config-1.toml").read_text()
    (home / "config.toml").write_text(text)
    assert load_settings({}).model_dump(exclude_unset=True) == tomllib.loads(text)


def test_another_tools_server_counts_only_when_nothing_names_one(home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:9/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    assert load_settings({}).base_url == "http://localhost:9/v1"
    assert load_settings({}).api_key == "theirs"
    (home / "config.toml").write_text('base_url = "localhost:1"')
    assert load_settings({}).base_url == "http://localhost:1/v1"
    assert load_settings({}).api_key is None


def test_a_saved_key_with_no_server_beside_it_goes_nowhere(home):
    (home / "config.toml").write_text('api_key = "mine"')
    warnings = []
    assert load_settings({"base_url": "localhost:2"}, warn=warnings.append).api_key is None
    assert "put the base_url that it is for beside it" in warnings[0]


def test_an_exported_key_follows_the_exported_server(monkeypatch):
    monkeypatch.setenv("MINIAGENT_API_KEY", "mine")
    assert load_settings({"base_url": "localhost:2"}).api_key == "mine"
    monkeypatch.setenv("MINIAGENT_BASE_URL", "localhost:1")
    assert load_settings({}).api_key == "mine"
    assert load_settings({"base_url": "localhost:2"}).api_key is None


def test_a_variable_gives_a_list_with_commas(monkeypatch):
    monkeypatch.setenv("MINIAGENT_PASS_ENV", "GH_PAT, PGPASSWORD,")
    assert load_settings({}).pass_env == ("GH_PAT", "PGPASSWORD")
