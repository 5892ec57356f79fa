import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.secrets import KnownSecrets, MaskError, Secrets, ToCommand, ToUser, is_secret_variable
from miniagent.secrets.masks import MASK
from tools import secret_sets

RANDOM = "q7Zp2Lx9Vb4Nc8Rt1Kw6"
TEXTS = [text for text, _ in secret_sets.secrets(seed=2, rounds=1)]


def test_at_least_95_in_100_secrets_are_masked():
    secrets, cases = Secrets(), list(secret_sets.secrets(seed=1, rounds=5))
    missed = [text for text, value in cases if value[:8] in secrets.mask(text)]
    assert len(missed) <= 0.05 * len(cases)


def test_ordinary_source_and_settings_stay():
    secrets = Secrets()
    assert [line for line in secret_sets.ORDINARY if secrets.mask(line) != line] == []


@given(st.lists(st.sampled_from([*TEXTS, *secret_sets.ORDINARY]) | st.text(max_size=10), max_size=6))
def test_masking_keeps_the_lines_and_can_be_turned_back(parts):
    secrets, text = Secrets(), "\n".join(parts)
    masked = secrets.mask(text)
    assert masked.count("\n") == text.count("\n")
    assert secrets.unmask(masked, ToUser()) == text
    assert set(MASK.findall(masked)) <= set(MASK.findall(secrets.mask(masked)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PGPASSWORD", "opensesame"),
        ("GH_PAT", RANDOM),
        ("AWS_SECRET_ACCESS_KEY", f"/{RANDOM}"),
        ("DEPLOY_TOKEN", "lettersonlyhere"),
        ("ANY_NAME", f"ghp_{RANDOM}"),
    ],
)
def test_a_secret_variable_is_masked_wherever_it_stands(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert is_secret_variable(name, value)
    assert MASK.sub("M", KnownSecrets().mask(f"it is {value}.")) == "it is M."


def test_only_the_password_of_a_url_is_masked(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:opensesame@cache:6379")
    assert MASK.sub("M", KnownSecrets().mask("opensesame at cache:6379")) == "M at cache:6379"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENV", "production"),
        ("MAX_TOKENS", "40960000"),
        ("SORT_KEY", "created_at_2024"),
        ("PWD", "/Users/ada/x1"),
        ("SSH_PRIVATE_KEY", "/home/ada/.ssh/id_ed25519"),
        ("EOS_TOKEN", "end_of_text1"),
        ("DATABASE_URL", "postgres://localhost/shop"),
        ("VLLM_API_KEY", "token-abc123"),
    ],
)
def test_an_ordinary_variable_is_left_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert not is_secret_variable(name, value)
    assert Secrets().mask(f"x = {value!r}") == f"x = {value!r}"


@pytest.mark.parametrize("key", ["token-abc123", "EMPTY", "lm-studio", "sk-no-key-required", "not-needed"])
def test_a_dummy_key_is_no_secret(key):
    assert Secrets(key).mask(f'api_key="{key}"') == f'api_key="{key}"'


def test_a_command_gets_a_found_value_but_never_a_key_or_what_the_shell_would_misread(project):
    secrets = Secrets(RANDOM)
    assert (
        secrets.unmask(secrets.mask("curl -u ada:otter42 x"), ToCommand(project)) == "curl -u ada:otter42 x"
    )
    for command in (f"echo {RANDOM}", "DB_PASSWORD=Pa$$w0rd", "echo [secret:000000]"):
        with pytest.raises(MaskError, match="is a mask for a secret"):
            secrets.unmask(secrets.mask(command), ToCommand(project))


@pytest.mark.parametrize(
    "form",
    [
        'new PDO("mysql:host=db", "shop", "@P")',
        "pika.PlainCredentials('worker', '@P')",
        "sqlcmd -S db -U sa -P '@P'",
        "smbclient //nas/share -U ada%@P",
        "keytool -list -storepass @P",
        "rabbitmqctl add_user worker @P",
        "app:@P@tcp(db:3306)/shop",
        "rootpw @P",
        "| admin password | @P |",
        "PASSWORD=${DB_PASSWORD:-@P}",
        'variable "db_password" {\n  type = string\n  default = "@P"\n}',
        "process.env.SESSION_SECRET || '@K'",
        "jwt.sign(payload, '@K')",
        "<key>ApiKey</key>\n<string>@K</string>",
        'var jwtKey = []byte("@K")',
        "**API key:** `@K`",
        "vault login @K",
    ],
)
def test_a_secret_is_found_by_its_place(form):
    text = form.replace("@P", "Wint3rHarbor7").replace("@K", RANDOM)
    assert MASK.sub("M", Secrets().mask(text)) == form.replace("@P", "M").replace("@K", "M")


@pytest.mark.parametrize(
    "line",
    [
        'psycopg2.connect("db", "shop", password)',
        'button.connect("clicked", "on_button1")',
        "docker run -u 1000 -w /app2024 -p 8080:80 app",
        "psql -U postgres -p 5432 shop",
        "process.env.SESSION_SECRET || ''",
        "PASSWORD=${DB_PASSWORD:-$FALLBACK}",
        "| password | string |",
        "docker login registry1.example.com",
        "bypass = 'firewall2024'",
    ],
)
def test_an_ordinary_value_in_such_a_place_stays(line):
    assert Secrets().mask(line) == line


@pytest.mark.parametrize(
    "form",
    [
        'API_SECRET = (\n    "@K"\n)',
        'API_SECRET = ("@K")',
        'API_SECRET: str = (  # noqa: S105\n    "@K"\n)',
        'API_SECRET = (\n    # rotated in May\n    "@K"\n    "@P"\n)\n"other"',
        'DB_PASSWORD = \\\n    "@P"',
        "export const apiSecret =\n  '@K';",
        'static final String PASSWORD =\n\t\t"@P"\n\t\t+ "@K";',
        '{\n  "password":\n    "@P",\n  "user": "ada"\n}',
        'os.getenv(\n    "DB_PASSWORD",\n    "@P",\n)',
        'user.set_password(\n    "@P"\n)',
        '+API_SECRET = (\n+    "@K"\n+)',
        'app.py:11:API_SECRET = (\napp.py-12-    "@K"',
        '    11\tAPI_SECRET = (\n    12\t    "@K"',
        "app.yml:7:- name: DB_PASSWORD\napp.yml-8-  value: @K",
        "+- name: DB_PASSWORD\n+  value: @K",
    ],
)
@pytest.mark.parametrize("written", [str, lambda text: text.replace("\n", "\r\n"), json.dumps])
def test_a_value_on_the_line_after_its_name_is_masked(form, written):
    text = written(form.replace("@P", "Wint3rHarbor7").replace("@K", RANDOM))
    assert MASK.sub("M", Secrets().mask(text)) == written(form.replace("@P", "M").replace("@K", "M"))


@pytest.mark.parametrize(
    "text",
    [
        'password:\n  "minLength": 8',
        'password = (\n    "Enter the password again"\n)',
        'PASSWORD_FIELDS = (\n    "password1",\n    "password2",\n)',
        'login(\n    user,\n    password,\n    "remember",\n)',
    ],
)
def test_ordinary_text_on_the_line_after_such_a_name_stays(text):
    assert Secrets().mask(text) == text
