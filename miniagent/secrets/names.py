"""Judging a name and its value: `API_KEY` with one value is a secret, and with another is not."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise


class NameKind(IntEnum):
    """What a name says of its value."""

    ORDINARY = 0
    KEY = 1  # a secret only when it looks random: most keys are a table's
    TOKEN = 2  # a secret unless it reads as words
    PASSWORD = 3  # a secret unless it is a placeholder


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


JUDGED_CHARACTERS = 100
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Words that may follow the telling one, as in SECRET_KEY_BASE or API_KEY_PROD.
_TRAILING = _set(
    "base value prod production dev test live staging local old new hex b data raw str string plain"
)
_PASSWORD_ENDINGS = (
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "secretkey",
    "accesskey",
    "authtoken",
    "authtok",
    "passwort",
    "kennwort",
    "wachtwoord",
    "contrasena",
)
_PASSWORD_WORDS = _set("psk pgpass sshpass dbpass storepass keypass requirepass masterauth passcode senha")
_OWNERS = _set(
    "db database mysql pg postgres redis mongo sql smtp mail email ftp ldap admin root user auth proxy "
    "wifi rabbitmq mqtt login account basic vpn store"
)
_JOINED_PASS = re.compile(rf"(?:{'|'.join(sorted(_OWNERS))}|bind|control)(?:pass|pwd?)")  # as in `rootpw`
_KEY_PURPOSES = _set(
    "api secret private access auth signing encryption master license licence account subscription shared "
    "consumer jwt hmac deploy preshared"
)
_TOKEN_PURPOSES = _set("api auth access refresh bearer bot secret private admin deploy github gitlab slack")
_WEAK_WORDS = _set(
    "key keys appid tokens secrets auth credential credentials creds salt sig signature pepper pass pw pwd"
)
_NOT_SECRET_OWNERS = _set(
    "public pub publishable eos bos pad unk sep cls mask start end stop next prev last first page max min "
    "per cache sort primary foreign partition idempotency has is use no show hide require allow ask"
)
# A value made only of these stands for a secret, or names one.
_FILLER = _set(
    "your yours here the a an my password passwd pass pw pwd passphrase secret secrets key keys token api "
    "access auth client db user username new old current confirm enter insert put replace with me change "
    "changeme todo tbd example sample placeholder dummy fake test none null nil undefined empty true "
    "false yes no on off not set needed required optional redacted hidden masked string str text value "
    "name sk lm studio ollama local abc foo bar id header bearer basic goes xyz anything unused default "
    "mlx vllm"
)
_COUNTING = ("", "1", "123", "1234", "12345")
_REFERENCE = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_]+$|\$\d$|\{\{|\{[\w.\[\]]*\}|#\{|<.*>$|<%|%\(|%[sdr]\b|%\w+%$"
    r"|\[(?:secret:|redacted|key\])|\*\*\*|\.\.\.|…|[xX]{4}|[A-Z]+(?:_[A-Z]+\d?)+$|![A-Za-z]+$|ENC\["
)
_PLACE = re.compile(
    r"(?:~|\.{1,2})?/(?:[a-z._-]|Users|Volumes|Library)[\w.-]*(?:/[\w.-]+)*/?|\w+://\S*|[\w./-]+\.(?:pem|key|json|txt|ya?ml)"
)
# What a setting such as APP_ENV or LOG_LEVEL holds in most projects.
EVERYDAY_VALUES = _set(
    "dev development test testing stage staging prod production local localhost debug info warn warning "
    "error trace verbose release default auto json text utf-8 utf8 utc 127.0.0.1 0.0.0.0"
)
ENV_FILE = re.compile(r"\.env(?:[._-].*|rc)?|.*\.env|\.dev\.vars|\.flaskenv", re.IGNORECASE)
_KEY_FILE = re.compile(
    r".*\.(?:pem|key|p8|ppk|secret|token|tfvars)|id_(?:rsa|dsa|ecdsa|ed25519)\w*|\.(?:netrc|npmrc|pypirc|pgpass)"
    r"|\.?(?:git-)?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?|\.?(?:api[_-]?key|token)(?:\.txt)?",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE)


def is_key_file(name: str) -> bool:
    return bool(ENV_FILE.fullmatch(name) or _KEY_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def words_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


@lru_cache(maxsize=4096)
def kind_of(name: str) -> NameKind:
    words = words_of(name)
    while words and (words[-1] in _TRAILING or words[-1].isdigit()):
        words.pop()
    if not words or name in ("PWD", "PASS"):  # the current folder, and a test's verdict
        return NameKind.ORDINARY
    last, owner = words[-1], words[-2] if len(words) > 1 else ""
    if owner in _NOT_SECRET_OWNERS:
        return NameKind.ORDINARY
    if last.endswith(_PASSWORD_ENDINGS) or last in _PASSWORD_WORDS:
        return NameKind.PASSWORD
    if last in ("pass", "pw", "pwd") and (owner in _OWNERS or (owner and name.isupper())):
        return NameKind.PASSWORD
    if _JOINED_PASS.fullmatch(last) or name.endswith("MNEMONIC"):
        return NameKind.PASSWORD
    if last == "token" and owner in _TOKEN_PURPOSES:
        return NameKind.PASSWORD
    if last == "key" and owner in _KEY_PURPOSES:
        return NameKind.PASSWORD
    if last.endswith("token") or (last == "pat" and owner) or last in ("pass", "pw", "pwd"):
        return NameKind.TOKEN
    if last in _WEAK_WORDS or last.endswith("key") or "secret" in words or "password" in words:
        return NameKind.KEY
    return NameKind.ORDINARY


def looks_random(value: str) -> bool:
    """Whether it changes between digits, capitals and small letters more often than names and words do."""
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.:~!@#$%^&*-]+", value, re.ASCII):
        return False
    if re.fullmatch(r"[0-9a-fA-F-]{16,}", value):
        return len(set(value)) > 6 and not value.replace("-", "").isdigit()
    if re.fullmatch(r"_*[a-z]*(?:[A-Z][a-z]{2,})+[A-Z]?", value):  # a name in camel case
        return False
    value, changes = value[:JUDGED_CHARACTERS], 0
    for this, following in pairwise(value):
        differ = this.isdigit() != following.isdigit() or (this.islower() and following.isupper())
        if differ and this.isalnum() and following.isalnum():
            changes += 1
    words = [word for word in _WORD.findall(value) if word.isalpha()]
    in_long_words = sum(len(word) for word in words if len(word) > 3 and not word.isupper())
    return changes >= max(3, len(value) // 8) and in_long_words < 0.65 * len(value)


def looks_chosen(value: str) -> bool:
    """Whether it is like a password, with letters and digits, and not like a host, a path or a version."""
    if not re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z]{2})[A-Za-z0-9][\w!@#$%^&*+-]{7,}", value, re.ASCII):
        return False
    is_plain_name = re.fullmatch(r"[a-z]+(?:[_-][a-z]+)?[_-]?\d|[A-Z_]+\d*|0x\w+|.*@\w+", value)
    return not is_plain_name and not is_placeholder(value)


def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret (`$PASSWORD`, `your-key`, `token-abc123`) or says where one is."""
    if looks_random(value):
        return False
    if (
        _REFERENCE.match(value)
        or _PLACE.fullmatch(value)
        or re.search(r"\$\{|\{\w*\}|\.\.\.$|\[secret:", value)
    ):
        return True
    if not any(character.isalnum() for character in value):
        return True
    if not re.fullmatch(r"[\w .:-]+", value, re.ASCII):
        return False
    words = words_of(value)
    if words[:1] in (["password"], ["secret"], ["pass"]) and words[-1].isdigit():
        return False  # people do choose password123
    return all(word in _FILLER or word in _COUNTING or set(word) == {"x"} for word in words)


def is_secret_value(kind: NameKind, value: str) -> bool:
    if kind == NameKind.ORDINARY or len(value) < 4:
        return False
    if looks_random(value):
        return True
    if kind == NameKind.KEY or is_placeholder(value):
        return False
    if kind == NameKind.PASSWORD:
        return True
    if len(value) < 8 or " " in value:
        return False
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(mixed or re.fullmatch(r"[A-Za-z]{24,}", value))
