"""Finding values that are given to a name such as `password`, in any language, and not code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from miniagent.secrets.names import (
    NameKind,
    is_secret_value,
    kind_of,
    looks_chosen,
    looks_random,
    words_of,
)

Span = tuple[int, int]

MAX_NAME = 80  # characters
BEFORE = 30  # characters before a name that tell what kind of line it is in

_TELLING = re.compile(
    r"pass|secret|token|key|pw|psk|auth|cred|salt|sig|pepper|[_-]pat|appid|mnemonic|woord|wort|senha|sena"
)
_NAME_END = re.compile(rf"[\w-]{{0,{MAX_NAME}}}", re.ASCII)
_QUOTE = r"""\\{0,3}["'`]"""  # escaped, in JSON text
# Formatters put a long value on the next line, which may begin with grep's or diff's marks.
_NEXT_LINE = (
    r"[ \t]{0,9}(?:(?:#|//)[^\n\\]{0,120}|\\{1,2})?(?:\r?\n|(?:\\r)?\\n)"
    r"(?:(?:[^\s\"']{1,200}[:-])? {0,9}\d{1,7}(?:[:\t-]|\\t)|[-+])?(?:[ \t]|\\t){0,80}"
)
_GAP = rf"(?:(?:\s|\\n){{1,40}}|{_NEXT_LINE})"
_JOINT = re.compile(
    rf"(?:{_QUOTE}\]?|\[\d*\])?(?:"
    # The value is a field further on, as in `name: X, value: Y`, or on the next line of a YAML block.
    rf"(?P<field>(?:,| \{{(?:{_GAP}(?:type|description|sensitive) {{0,12}}=[^\n]{{1,120}}){{0,3}})?{_GAP}"
    rf"(?:{_QUOTE})?(?:(?:\w{{1,12}}:)?value|(?:Parameter)?Value|default|content)"
    rf"(?:{_QUOTE})? {{0,9}}[:=] ?|: [|>]-?{_GAP})"
    # It is what a missing variable falls back on, or stands in the next element, cell or word of a document.
    rf"|(?P<fallback>\)? (?:\|\||\?\?|\?:|or) (?={_QUOTE})|\)\.unwrap_or\(|:[-=](?=[^\s}}]{{1,200}}\}}))"
    r"|(?P<beside></(?:key|name)>\s{0,40}<(?:string|value)>|:?\*\*:? | {1,30}\| {1,30}| \d: )"
    r"|(?:(?::| As)? (?:str|String|string|&str))?"
    r"[ \t]{0,30}(?P<sign>:=|=>|<-(?= )|\?=|=(?![=~])|:(?!:))[ \t]{0,30}"
    rf"|(?P<argument>, ?|\()(?={_QUOTE}|\r?\n|\\[rn])|(?P<tag>>)|(?P<space> is:? |[ \t]{{1,30}}))"
)
_QUOTED = re.compile(
    r"""(?:[buNL@]|\[(?:\]byte\()?)?(?:"((?:[^"\\\n]|\\.){1,4000})"|'((?:[^'\\\n]|\\.){1,4000})'"""
    r"""|\\{1,3}"([^"\\\n]{1,4000})\\{1,3}"|`([^`\n]{1,4000})`)"""
)
_WRAP = re.compile(rf"\(?(?:{_NEXT_LINE}){{1,3}}|\(")
_NEXT_PIECE = re.compile(rf"(?: ?[+.])?{_NEXT_LINE}(?:[+.] )?")
_BARE = re.compile(r"""[^\s"'`\\<]+""")
_WORD_ALONE = re.compile(r"""["'`]?([^\s"'`\\<};]{1,200})["'`]?(?:[<}]| \|| -|;?[ \t\r]{0,9}(?:\n|\Z))""")
_JUDGED = 120  # characters of a value with no quotation marks
_LINE_END = re.compile(r"""[ \t]{0,40}(?:\r|\n|\Z|\\[nr]|"[,}]|[ \t]#)""")
# The start of a line, perhaps after grep's or diff's marks, or a place in a list of settings.
_SETTING_START = re.compile(r"(?:\A|\n|\\n|\d[:\t]|[;?&\"']|(?:\A|\n) *[-+#] ?|-e |export |\w=[\w.:/-]+ )\Z")
_DECLARATION = ("ENV ", "#define ", "setenv ", "setx ")
_DIRECTIVES = ("requirepass", "masterauth")
_CODE = re.compile(
    r"[\w.$@:>!*&-]*[(\[{]|[A-Za-z_$][\w$]*(?:(?:\.|->|::)[A-Za-z_]\w*)+[,;:)!?]*\Z|.*[,;:)\]}]\Z"
)
_CODE_IN_CAPITALS = re.compile(r"[A-Za-z_][\w.]+[(\[]|.*[,)]\Z|[a-z_]+\.[A-Za-z_.]+\Z")
_IDENTIFIER = re.compile(r"[*&@:]?[A-Za-z_]+[?!\d]?|[iuf]\d+|u?int\d+")
_OF_CODE = re.compile(
    r"str|string|bytes|bool|boolean|number|integer|int|object|unknown|never|varchar|type|field|array|buffer"
    r"|pass(?:word)?|secret|key|token|value|input|hash|inherit|invalid|incorrect|missing|expired|disabled"
    r"|enabled|nothing|options?"
)
_OF_PROSE = re.compile(r"the|a|an|is|are|be|to|of|for|or|and|not|no|in|must|please|your|you|characters|this")


class _Place(NamedTuple):
    before: str
    name: str
    joint: re.Match[str]

    @property
    def is_tight(self) -> bool:
        """As in a shell, where spaces around the sign are an error."""
        return self.joint[0] == "="


def assigned_secrets(text: str) -> Iterator[Span]:
    lowered = text.encode("ascii", "replace").lower().decode()  # as long as the text, unlike text.lower()
    position = 0
    while telling := _TELLING.search(lowered, position):
        rest = _NAME_END.match(text, telling.end())
        assert rest
        position = rest.end()
        joint = _JOINT.match(text, position)
        if not joint:
            continue
        start = _start_of_name(text, telling.start())
        place = _Place(text[max(0, start - BEFORE) : start], text[start:position], joint)
        kind = _kind_at(place)
        if kind == NameKind.ORDINARY:
            continue
        quoted = _QUOTED.match(text, joint.end()) or _wrapped(text, joint)
        span = _quoted_secret(place, kind, quoted) if quoted else _bare_secret(place, kind, text)
        span = span or _loosely_joined_secret(place, text)
        if span:
            yield span
            position = span[1]
            for piece in _further_pieces(text, quoted) if quoted else ():
                yield piece
                position = piece[1]


def _wrapped(text: str, joint: re.Match[str]) -> re.Match[str] | None:
    """A string in brackets, or on the line after its name."""
    wrap = _WRAP.match(text, joint.end()) if joint["sign"] or joint["argument"] else None
    quoted = _QUOTED.match(text, wrap.end()) if wrap else None
    is_a_key = quoted and text.startswith((":", " =", "="), quoted.end())
    return None if is_a_key else quoted


def _further_pieces(text: str, quoted: re.Match[str]) -> Iterator[Span]:
    """A value that is too long for one line is several strings, side by side or added."""
    while gap := _NEXT_PIECE.match(text, quoted.end()):
        piece = _QUOTED.match(text, gap.end())
        if not piece or text.startswith((":", " =", "="), piece.end()) or " " in piece[0]:
            return
        yield piece.span(piece.lastindex or 0)
        quoted = piece


def _start_of_name(text: str, inside: int) -> int:
    start = inside
    while start > max(0, inside - MAX_NAME) and (text[start - 1].isalnum() or text[start - 1] in "_.-"):
        start -= 1
    if text[start - 1 : start + 1] in ("\\n", "\\t", "\\r") and start < inside:
        start += 1
    return start


def _kind_at(place: _Place) -> NameKind:
    """The name's kind, raised or lowered by how surely a value is being given to it."""
    before, name, joint = place
    kind = kind_of(name)
    if kind == NameKind.ORDINARY:
        return kind
    if joint["beside"]:
        return NameKind.KEY
    if joint["space"]:
        takes_a_value = name.startswith("--") or name in _DIRECTIVES or before.endswith(_DECLARATION)
        return kind if takes_a_value else NameKind.KEY
    if joint["argument"]:
        is_setter = joint["argument"] == "(" and name.rpartition(".")[2].startswith(("set", "with"))
        return kind if is_setter or name.isupper() else NameKind.KEY
    if kind == NameKind.TOKEN and place.is_tight and (name.isupper() or before.endswith(";")):
        return NameKind.PASSWORD
    return kind


def _quoted_secret(place: _Place, kind: NameKind, quoted: re.Match[str]) -> Span | None:
    group = quoted.lastindex or 0
    value = quoted[group]
    if value[0] in " ,;:)]}+." and not looks_random(value):
        return None  # the quotation mark closed a string, and this is the code after it
    if kind != NameKind.PASSWORD and re.search(r"[\[({<]|&\w+=", value):
        return None
    if value.startswith("-----") or re.match(r"\\[xu0]", value) or _repeats(place.name, value):
        return None
    if (" " in value or "mnemonic" in place.name.lower()) and not _is_passphrase(place.name, value):
        return None
    return quoted.span(group) if is_secret_value(kind, value) else None


def _loosely_joined_secret(place: _Place, text: str) -> Span | None:
    """With only a space or a table's line after the name, the value itself must look like a password."""
    word = _WORD_ALONE.match(text, place.joint.end())
    is_loose = place.joint["space"] or place.joint["beside"] or place.before.endswith("${")
    if word and is_loose and kind_of(place.name) == NameKind.PASSWORD and looks_chosen(word[1]):
        return word.span(1)
    return None


def _is_passphrase(name: str, value: str) -> bool:
    """And not a label or a message about a password."""
    if "mnemonic" in name.lower():
        return bool(re.fullmatch(r"[a-z]+(?: [a-z]+){11,23}", value))
    if not re.fullmatch(r"[a-z0-9]+(?: [a-z0-9]+){1,7}|[A-Za-z]+(?: [A-Za-z]+){0,4} ?\d+[!?#*]?", value):
        return False
    return not any(_OF_PROSE.fullmatch(word) or word in words_of(name) for word in words_of(value))


def _repeats(name: str, value: str) -> bool:
    """Whether the value only spells the name again, as in `RESET_PASSWORD = "reset-password"`."""
    return words_of(name)[-2:] == words_of(value)[-2:]


def _bare_secret(place: _Place, kind: NameKind, text: str) -> Span | None:
    start = place.joint.end()
    bare = _BARE.match(text, start, start + _JUDGED)
    if not bare:
        return None
    value = _without_what_follows(place, bare[0])
    stop = start + len(value)
    if not is_secret_value(kind, value) or _repeats(place.name, value):
        return None
    if len(value) == _JUDGED and (whole := _BARE.match(text, start)):
        stop = whole.end()
    if place.joint["tag"]:
        return (start, stop) if text.startswith("</", stop) else None
    return (start, stop) if _is_data(place, value, ends_line=bool(_LINE_END.match(text, stop))) else None


def _without_what_follows(place: _Place, value: str) -> str:
    if place.before.endswith(("?", "&")) or re.search(r"&\w+=", value):  # a URL's query
        return re.split(r"[&#)]", value)[0]
    if place.is_tight and (place.before.endswith((";", "; ")) or re.search(r";\w+=", value)):
        return value.partition(";")[0]
    if place.joint["fallback"]:
        return value.partition("}")[0]
    trimmed = value.rstrip(",;.)}")
    ends_statement = place.is_tight and value.endswith(";") and not _CODE.match(trimmed)
    if looks_random(trimmed) or (
        ends_statement and (place.name.isupper() or not _IDENTIFIER.fullmatch(trimmed))
    ):
        return trimmed
    return value


def _is_data(place: _Place, value: str, *, ends_line: bool) -> bool:
    """Whether a value with no quotation marks is data, as in a shell or YAML, and not code or prose."""
    if looks_random(value):
        return True
    if place.is_tight and place.name.isupper() and not _CODE_IN_CAPITALS.match(value):
        return True
    if _CODE.match(value) or value.startswith("-"):
        return False
    if value.isdigit():
        return len(value) >= 6 and ends_line
    if _IDENTIFIER.fullmatch(value):
        return _is_word_data(place, value, ends_line=ends_line)
    is_mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    return ends_line or is_mixed or place.is_tight or bool(place.joint["space"])


def _is_word_data(place: _Place, word: str, *, ends_line: bool) -> bool:
    """Code would have the name of a variable or a type here."""
    parts, numbered = words_of(word), word[-1].isdigit()
    if len(word) < 6 or not word[0].isalpha() or word.isupper():
        return False
    if not numbered and any(map(_OF_CODE.fullmatch, parts)):
        return False
    if place.joint["space"]:
        return word.islower() and (ends_line or numbered)
    if place.joint["sign"] == ":" or place.joint["field"]:
        is_capitalised_word = len(parts) == 1 and word[0].isupper()
        return numbered or (ends_line and not is_capitalised_word)
    is_setting = bool(_SETTING_START.search(place.before)) or place.name.startswith("-")
    if place.is_tight:
        return is_setting or numbered
    return is_setting and ends_line and "_" not in word
