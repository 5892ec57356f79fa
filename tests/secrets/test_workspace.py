"""Which of a workspace's values are masked, and where their masks may go."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.secrets import MaskError, ToClient, ToCommand, ToFile, ToPath, ToUser, WorkspaceSecrets
from miniagent.secrets.masks import MASK

RANDOM = "q7Zp2Lx9Vb4Nc8Rt1Kw6"


def secrets_of(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    return WorkspaceSecrets(project)


@pytest.mark.parametrize(
    ("value", "path", "source"),
    [
        ("inventory", "src/inventory/a.py", ""),
        ("inventory", "test_inventory.py", ""),
        ("web3shop", "web3shop/a.py", ""),
        ("shop-api", "cmd/shop_api/main.go", ""),
        ("shop.settings", "shop/settings.py", ""),
        ("warehouse", "a.py", "def warehouse(): ..."),
        ("warehouse", "pyproject.toml", '[project]\r\nname = "warehouse-api"\r\n'),
        ("warehouse", "package.json", '{"name": "@acme/warehouse"}'),
        ("warehouse", "a.ts", 'query("SELECT * FROM warehouse")'),
    ],
)
def test_a_projects_own_name_is_masked_only_where_it_sets_a_password(project, value, path, source):
    secrets = secrets_of(project, {path: source, ".env": f"DB_PASSWORD={value}\nAPP={value}\n"})
    mask = MASK.search(secrets.mask(f"DB_PASSWORD={value}"))[0]
    assert secrets.unmask(mask, ToFile(project / ".env", "")) == value
    work = f"{value}\nimport {value}\nAPP={value} make\nFix {value}/a.py"
    assert secrets.mask(work) == work


@pytest.mark.parametrize(
    ("value", "path", "text"),
    [
        ("opensesame", "a.py", 'enter(name, "opensesame")'),
        ("opensesame", "a.py", 'URL = "postgres://app:opensesame@db/x"'),
        ("opensesame", "server.log", "refused opensesame"),
        ("Wint3rHarbor7", "a.py", "# try Wint3rHarbor7 first"),
        (RANDOM, f"{RANDOM}.txt", ""),
    ],
)
def test_a_password_that_has_strayed_into_the_project_is_still_masked(project, value, path, text):
    secrets = secrets_of(project, {path: text, ".env": f"DB_PASSWORD={value}\n"})
    assert value not in secrets.mask(f"it is {value}.")


def test_an_everyday_setting_is_shown_unless_it_is_a_password(project):
    env = "APP_ENV=testing\nNODE_ENV=Production\nLOG_LEVEL=debug\nDB_PASSWORD=testing\n"
    masked = secrets_of(project, {".env": env}).mask(env)
    assert MASK.sub("M", masked) == env.replace("PASSWORD=testing", "PASSWORD=M")


def test_no_way_out_lets_a_mask_through(project):
    secrets = secrets_of(project, {".env": f"HOST=db.internal\nVENDOR={RANDOM}\n"})
    masks = MASK.findall(secrets.mask(f"HOST=db.internal {RANDOM} password='otter42' password='Pa$$w0rd'"))
    pieces = st.sampled_from([*masks, "[secret:0a1b2c]", "[secret:", "[", "]", "/", " ", "x"])
    places = [ToFile(project / "a.py", ""), ToPath(project), ToCommand(project), ToUser(), ToClient("")]

    @settings(derandomize=True)
    @given(st.lists(pieces, max_size=5).map("".join), st.sampled_from(places))
    def holds(text, destination):
        try:
            real = secrets.unmask(text, destination)
        except MaskError:
            return
        assert not any(mask in real for mask in [*masks, "[secret:0a1b2c]"])
        assert RANDOM not in real or isinstance(destination, ToUser | ToClient)

    assert len(masks) == 4
    holds()


@pytest.mark.parametrize(
    "damaged", ["secret:{}", "[secret: {}]", "[SECRET:{}]", "%5Bsecret%3A{}%5D", r"\[secret:{}\]"]
)
def test_a_damaged_mask_is_refused(project, damaged):
    secrets = WorkspaceSecrets(project)
    tag = secrets.mask("password='otter42'")[-8:-2]
    for destination in (ToFile(project / "a.py", ""), ToPath(project), ToCommand(project)):
        with pytest.raises(MaskError):
            secrets.unmask(damaged.format(tag), destination)


def test_removing_a_folder_that_is_named_like_a_mask_never_removes_the_real_one(project):
    secrets = secrets_of(project, {".env": "BUCKET=north-gate\n"})
    mask = secrets.mask("north-gate")
    (project / mask).mkdir()
    with pytest.raises(MaskError, match="wildcard"):
        secrets.unmask(f"rm -r '{mask}'", ToCommand(project))
