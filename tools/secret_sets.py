"""Two model-written sets for measuring the masks: secrets as people write them, and ordinary text.

Every value is made up at random here, so none is or was a real secret.
"""

import base64
import json
import random
import string
from collections.abc import Iterator

ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = ["maple", "otter", "winter", "falcon", "sesame", "copper", "garden", "tiger", "violet", "harbor"]

PASSWORD_NAMES = [
    "DB_PASSWORD",
    "PGPASSWORD",
    "MYSQL_PWD",
    "SMTP_PASS",
    "password",
    "adminPassword",
    "passwd",
]
KEY_NAMES = [
    "API_KEY",
    "SECRET_KEY",
    "GH_PAT",
    "SLACK_BOT_TOKEN",
    "client_secret",
    "accessToken",
    "STRIPE_KEY",
]
KEY_NAMES += ["aws_secret_access_key", "SECRET_KEY_BASE", "token", "apikey", "ENCRYPTION_KEY", "auth_token"]

# N is a name and V its value.
NAMED_FORMS = [
    "N=V",
    "export N=V",
    'export N="V"',
    "N='V'",
    'N = "V"',
    "N = V",
    "N: V",
    "  N: V",
    '  N: "V"',
    "  - N=V",
    '{"N": "V", "port": 5432}',
    "{'N': 'V'}",
    'const N = "V";',
    "'N' => 'V',",
    'N := "V"',
    'N: str = "V"',
    "<N>V</N>",
    'os.environ["N"] = "V"',
    "docker run -e N=V app",
    "app/.env:3:N=V",
    "+N=V",
    "N=V\r\n",
    "- name: N\n  value: V",
    '<add key="N" value="V" />',
    "N=V # rotate soon",
    "\x1b[01;31mN\x1b[m=V",
    'connect(host="db", N="V")',
    "spring.datasource.N=V",
    "2031-04-02 info: starting with N=V",
]
PASSWORD_FORMS = [
    "postgres://app:V@db.internal:5432/shop",
    "REDIS_URL=redis://:V@cache:6379/0",
    "curl -u admin:V localhost",
    "mongodb+srv://app:V@cluster.example.net/x",
    "mysql -u root -pV shop",
    "sshpass -p V ssh box",
    "requirepass V",
    "tool login --password V",
    "tool --password=V",
    "machine example.com login ada password V",
    "CREATE USER app WITH PASSWORD 'V';",
    "CREATE USER 'a'@'%' IDENTIFIED BY 'V';",
    "Server=db;User Id=sa;Password=V;",
    "docker login -u ada -p V",
    'requests.get(url, auth=("ada", "V"))',
    "db:5432:shop:app:V",
    "ENV DB_PASSWORD V",
    "define('DB_PASSWORD', 'V');",
    'source.setPassword("V");',
    '#define WIFI_PASSWORD "V"',
    "the password is V",
    "host=db user=ada password=V dbname=shop",
    'char password[] = "V";',
    'variable "db_password" {\n  default = "V"\n}',
    "password: |\n  V",
    "Uid=ada;Pwd=V;",
    "echo V | sudo -S ls",
    "ftp.login('ada', 'V')",
]
KEY_FORMS = [
    "Authorization: Bearer V",
    'curl -H "X-Api-Key: V" localhost',
    "GET /v1/maps?key=V&q=x HTTP/1.1",
    "https://example.com/cb?state=1&access_token=V",
    "//registry.example.com/:_authToken=V",
    "--token V",
    "https://oauth2:V@git.example.com/a.git",
    'os.getenv("API_KEY", "V")',
    "Cookie: sessionid=V; theme=dark",
    "AccountName=shop;AccountKey=V;",
    '"Authorization": "token V"',
]
ISSUED_FORMS = ["V", "using V for this run", 'client = Client("V")', "\x1b[32mV\x1b[0m", "error: bad key V."]

ORDINARY = """\
token = next(it)
token = tokens[index]
self.token = token
password = getpass("Password: ")
password = input("Enter password: ").strip()
password: str
    password: Optional[str] = None
    password: SecretStr
  password: string;
  apiKey: process.env.API_KEY,
  token: this.props.token,
    api_key=api_key,
    password=password
    secret = value
connect(user=user, password=settings.DB_PASSWORD)
api_key = os.environ["OPENAI_API_KEY"]
SECRET_KEY = os.environ.get("SECRET_KEY", "")
SECRET_KEY = env("DJANGO_SECRET_KEY")
API_KEY=your-api-key-here
API_KEY=<your key>
API_KEY=
OPENAI_API_KEY=sk-...
OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
client = OpenAI(base_url="http://localhost:8000/v1", api_key="token-abc123")
api_key="EMPTY"
api_key = "not-needed"
DB_PASSWORD=${DB_PASSWORD}
export TOKEN=$(cat token.txt)
PGPASSWORD="$DB_PASS" psql
      password: ${{ secrets.REGISTRY_PASSWORD }}
  password: "{{ vault_password }}"
  password: <%= ENV["DB_PASSWORD"] %>
      id-token: write
      persist-credentials: false
      key: ${{ runner.os }}-pip-${{ hashFiles('requirements.txt') }}
    secretName: shop-tls
      key: database-password
POSTGRES_PASSWORD_FILE=/run/secrets/db
PRIVATE_KEY=./keys/server.pem
ENV=production
MAX_TOKENS=40960000
SORT_KEY=created_at
CACHE_KEY = "user:profile:v2"
PWD=/home/ada/shop
SSH_AUTH_SOCK=/tmp/ssh-agent/agent.4242
TOKENIZERS_PARALLELISM=false
EOS_TOKEN = "<|endoftext|>"
"pad_token": "[PAD]",
PASSWORD_MIN_LENGTH = 12
TOKEN_URL = "https://example.com/oauth/token"
RESET_PASSWORD = "reset_password"
API_KEY_HEADER = "X-Api-Key"
"password": "Password",
"password": "Please choose a longer one",
"confirmPassword": "Confirm password",
<input type="password" name="password" autocomplete="current-password">
<li key={item.id}>{item.token}</li>
{"key": "Content-Type", "value": "application/json"}
sorted(rows, key=lambda row: row.size)
sorted(names, key=str.lower)
if password == confirmation:
if (token !== null && token.kind === "comma") {
case Token::Ident(name) => parse(name),
pub fn login(user: &str, password: &str) -> Result<Token, Error> {
func Sign(secret []byte, token *jwt.Token) (string, error) {
	Password string `json:"password"`
	token := strings.TrimPrefix(header, "Bearer ")
private String password;
$password = $_POST['password'];
validates :password, presence: true
password VARCHAR(255) NOT NULL,
headers = {"Authorization": f"Bearer {token}"}
curl -H "Authorization: Bearer $TOKEN" localhost
curl -u "$USER:$PASSWORD" localhost
docker run --user 1000:1000 -p 8080:80 app
mysql -u root -p shop
url = f"postgres://{user}:{password}@{host}/{name}"
git@github.com:ada/shop.git
http://127.0.0.1:8080/v1?page=2&sort_key=name
parser.add_argument("--password", help="the password to log in with")
  --token TOKEN   the token to use
:param password: the user's password
# The secret is kept in the keychain, and the token expires hourly.
Error: invalid token: expired
KeyError: 'access_token'
PASS: test_login_with_password (0.02s)
--- PASS: TestToken2FA (0.00s)
commit 298fa07b0a13ed7f515a6fbc9c2fe7bc5af436a1
"integrity": "sha512-Zm9vYmFyYmF6cXV4MTIzNDU2Nzg5MEFCQ0RFRg9xYz0K3pQ=="
id: 123e4567-e89b-12d3-a456-426614174000
"js-tokens": "^4.0.0",
"jsonwebtoken": "9.0.2",
hf_hub_download_with_retries(name)
npm_config_registry_override=true
<div class="sk-fading-circle sk-circle-bounce-delay">
src/task-notification-handler-2024-01.ts
public_key = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE"
if line == "-----BEGIN PRIVATE KEY-----":
signature = hmac.new(key, body, "sha256").hexdigest()
next_page_token = "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"
""".splitlines()


def secrets(seed: int, rounds: int) -> Iterator[tuple[str, str]]:
    """Texts, each with the secret in it. Some are inside JSON, as a call's arguments are."""
    chance = random.Random(seed)
    for _ in range(rounds):
        cases = [(form, _password(chance)) for form in PASSWORD_FORMS]
        cases += [(form, _key(chance)) for form in KEY_FORMS]
        cases += [(form, _issued(chance)) for form in ISSUED_FORMS * 4]
        for form in NAMED_FORMS:
            cases.append((_named(form, chance.choice(PASSWORD_NAMES)), _password(chance)))
            cases.append((_named(form, chance.choice(KEY_NAMES)), _key(chance)))
        for form, value in cases:
            start, _, end = form.rpartition("V")
            text = start + value + end
            yield (json.dumps({"command": f"echo\n{text}"}) if chance.random() < 0.2 else text), value
        lines = [base64.b64encode(chance.randbytes(48)).decode() for _ in range(5)]
        label = chance.choice(["", "RSA ", "EC ", "OPENSSH "]) + "PRIVATE KEY"
        pem = "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])
        for text in (pem, json.dumps({"private_key": pem}), pem[100:], pem[:-40]):
            yield text, lines[2]


def _named(form: str, name: str) -> str:
    return form.replace("</N>", f"</{name}>").replace("N", name, 1)


def _text(chance: random.Random, length: int, alphabet: str = ALPHANUMERIC) -> str:
    return "".join(chance.choices(alphabet, k=length))


def _password(chance: random.Random) -> str:
    first, second = chance.sample(WORDS, 2)
    return chance.choice(
        [
            first + second,
            f"{first}{chance.randrange(100)}",
            f"{first.title()}{chance.randrange(1990, 2040)}!",
            f"{first}-{second}-{chance.randrange(100)}",
            f"{first.title()}$${second.replace('e', '3')}",
            _text(chance, chance.randrange(10, 24)),
            _text(chance, 16, ALPHANUMERIC + "!%^*_-"),
        ]
    )


def _key(chance: random.Random) -> str:
    digits = chance.randbytes(16).hex()
    return chance.choice(
        [
            digits,
            f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}",
            _text(chance, chance.randrange(20, 48)),
            base64.b64encode(chance.randbytes(32)).decode(),
            "/" + _text(chance, 39, ALPHANUMERIC + "/+"),
        ]
    )


def _issued(chance: random.Random) -> str:
    prefixes = [
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "ghp_",
        "github_pat_",
        "glpat-",
        "hf_",
        "xoxb-",
        "sk_live_",
    ]
    prefixes += ["AIza", "npm_", "pypi-", "gsk_", "whsec_", "dop_v1_", "ya29.", "hvs."]
    whole = [
        "AKIA" + _text(chance, 16, string.ascii_uppercase + "234567"),
        f"eyJ{_text(chance, 30)}.eyJ{_text(chance, 60)}.{_text(chance, 43)}",
        f"SG.{_text(chance, 22)}.{_text(chance, 43)}",
    ]
    return chance.choice([*(prefix + _text(chance, 36) for prefix in prefixes), *whole])
