"""Finding secrets that have no name, by their place in a call or a command that logs in or signs."""

import re
from collections.abc import Iterator

from miniagent.secrets.assignments import Span
from miniagent.secrets.names import looks_chosen, looks_random

MAX_LINE = 300  # characters that are looked at, on either side of what draws attention to a line
MIN_KEY = 20  # characters

_LOGIN_CALL = re.compile(
    r"(?:[Cc]onnect(?:ion)?|[Ll]og[Ii]n|[Cc]redentials?|[Aa]uth(?:enticate)?|mysqli|PDO|Sequelize|WiFi\.begin"
    r"|pw_set|[Bb]ind(?:_s)?)\("
)
_KEY_CALL = re.compile(
    r"(?:\.sign|jwt\.\w{1,12}|[Hh]mac(?:\.new)?|Fernet|cookieParser|[Ss]ecret\w{0,9}|Client|Signer|Serializer)\("
)
_STRING = re.compile(r"""(["'])([^"'\\\n]{0,200})\1""")
_USER_FLAG = re.compile(r" (?:-[uUD]|--?user(?:name)?)[ =]")
_PASSWORD_FLAG = re.compile(r""" -[pPw] ["']?([^\s"'\\`]{1,200})""")
_NAMES_A_USER = re.compile(r"""\S{1,80}?[%,]([^\s"'\\`]{1,200})""")
# A command that says what it is given, as in `vault login KEY` and `gh secret set NAME --body KEY`.
_KEY_COMMAND = re.compile(r" (?:login|secrets? (?:set|put|create|add)|add[-_]user|[\w-]{0,9}authtoken) ")
_LAST_WORD = re.compile(r""" ["']?([^\s"'\\`]{1,200})["']?[ \t\r]*$""")


def unnamed_secrets(text: str) -> Iterator[Span]:
    for call in _LOGIN_CALL.finditer(text):
        yield from _password_argument(text, call.end())
    for call in _KEY_CALL.finditer(text):
        for string in _arguments(text, call.end()):
            if len(string[2]) >= MIN_KEY and looks_random(string[2]):
                yield string.span(2)
    for flag in _USER_FLAG.finditer(text):
        start, stop = _line_around(text, flag.start())
        joined = _NAMES_A_USER.match(text, flag.end(), stop)  # as in `-U name%password`
        for match in (joined, *_PASSWORD_FLAG.finditer(text, start, stop)):
            if match and looks_chosen(match[1]):
                yield match.span(1)
    for command in _KEY_COMMAND.finditer(text):
        last = _LAST_WORD.search(text, command.end() - 1, _line_around(text, command.start())[1])
        # After `login`, a word that a person could have chosen is more often a name or prose.
        is_secret = looks_random if command[0] == " login " else looks_chosen
        if last and is_secret(last[1]) and not re.fullmatch(r"[0-9a-f]{40}|.*[.:].*", last[1]):
            yield last.span(1)


def _line_around(text: str, position: int) -> Span:
    earliest, latest = max(0, position - MAX_LINE), min(len(text), position + MAX_LINE)
    stop = text.find("\n", position, latest)
    return max(earliest, text.rfind("\n", earliest, position) + 1), latest if stop < 0 else stop


def _arguments(text: str, start: int) -> Iterator[re.Match[str]]:
    """The strings that a call is given by position, as far as its first line goes."""
    position = start
    for string in _STRING.finditer(text, start, _line_around(text, start)[1]):
        between = text[position : string.start()]
        if between.count(")") > between.count("("):
            return
        if re.search(r"(?:\A|,) *b?\Z", between) and "{" not in between:
            yield string
        position = string.end()


def _password_argument(text: str, start: int) -> Iterator[Span]:
    """A password follows the string that names its user."""
    for string in list(_arguments(text, start))[1:]:
        if looks_chosen(string[2]):
            yield string.span(2)
