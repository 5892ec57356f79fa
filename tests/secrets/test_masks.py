import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.secrets.masks import MASK, MaskError, Secrets, is_secret_variable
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
    assert secrets.unmask(masked) == text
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
    assert MASK.sub("M", Secrets().mask_known(f"it is {value}.")) == "it is M."


def test_only_the_password_of_a_url_is_masked(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:opensesame@cache:6379")
    assert MASK.sub("M", Secrets().mask_known("opensesame at cache:6379")) == "M at cache:6379"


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


def test_a_command_gets_a_found_value_but_never_a_key_or_what_the_shell_would_misread():
    secrets = Secrets(RANDOM)
    assert secrets.unmask_command(secrets.mask("curl -u ada:otter42 x")) == "curl -u ada:otter42 x"
    for command in (f"echo {RANDOM}", "DB_PASSWORD=Pa$$w0rd", "echo [secret:000000]"):
        with pytest.raises(MaskError, match="is a mask for a secret"):
            secrets.unmask_command(secrets.mask(command))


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
