"""Finding secrets by how they are written. Every search is bounded, so time grows with the text's length."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from miniagent.text.secret_names import Kind, is_placeholder, is_secret_value, kind_of, looks_random, words_of

Span = tuple[int, int]

MAX_NAME = 80  # characters
MAX_KEY_LINES = 200

_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e)\[[0-9;]{0,20}[mK]")
# In JSON text, the "n" of an escaped line break can come right before a word.
_WORD_START = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=/bot)")
_ISSUED = re.compile(
    r"(?:sk|rk|xox[a-z]|xapp|glpat|glrt|gldt|nvapi|xai|pypi|pplx|tvly|GOCSPX|key)-[\w-]{12,}"
    r"|(?:gh[pousr]|github_pat|hf|npm|gsk|r8|[sr]k_live|[sr]k_test|whsec|shp(?:at|ss|ca)|do[opr]_v1|lin_api"
    r"|dckr_pat|sbp|sb_secret|glsa|sntry[su]|lsv2_pt|ntn|pcsk)_[\w-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|hv[sb]\.[\w-]{20,}|SG\.[\w-]{16,64}\.[\w-]{16,}"
    r"|dapi[0-9a-f]{32}|AGE-SECRET-KEY-1[A-Z0-9]{40,}|ATATT[\w=-]{20,}|\d{8,10}:AA[\w-]{30,}"
    r"|eyJ[\w-]{12,2000}\.[\w-]{8,8000}\.[\w-]*",
    re.ASCII,
)
_ARGUMENT = r"""\\?["']?([^\s"'\\`]{1,300})"""
# Each has the secret as its one group, and a word that must be in the text for the search to be worth making.
_PLACES = [
    ("://", r"""://([\w-]{20,200})@\w"""),
    ("hooks.slack", r"hooks\.slack\.com/(?:services|workflows)/\w+/\w+/(\w{16,})"),
    ("/webhooks/", r"/api/webhooks/\d+/([\w-]{30,})"),
    (
        "curl",
        r"""curl\b[^\n|]{0,300}? (?:-u ?|--user[ =]|--proxy-user )\\?["']?[^\s:"']{1,80}:([^\s"'\\]+)""",
    ),
    ("--user", r"""(?m)^\s{1,12}--user \\?["']?[^\s:"']{1,80}:([^\s"'\\]*[^\s"'\\\d][^\s"'\\]*)"""),
    ("mysql", rf"mysql(?:dump|admin)? [^\n|]{{0,200}}?(?<= )-p{_ARGUMENT}"),
    ("sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    (" login ", rf"(?:docker|podman|az|helm registry) login [^\n|]{{0,200}}?(?<= )-p {_ARGUMENT}"),
    ("redis-cli", rf"redis-cli [^\n|]{{0,200}}?(?<= )-a {_ARGUMENT}"),
    ("pass:", r"""-pass(?:in|out)? pass:([^\s"'\\]+)"""),
    ("machine ", r"""machine \S+\s+login \S+\s+password ([^\s"'\\]+)"""),
    (" '", r"(?:IDENTIFIED (?:WITH \w+ )?BY|identified by|PASSWORD|with password) '([^'\n]{3,200})'"),
    (":5432:", r""":5432:[\w*-]+:[\w*-]+:([^\s"'\\]+)"""),
    ("assword is", r"""assword is:? ["'`]?((?=[A-Za-z]{0,40}[\d$!@])[^\s"'`\\]{5,100}[^\s"'`\\.,])"""),
    (".login(", r"""\.login\(["'][^"'\n]{1,80}["'], ?["']([^"'\n]{6,200})["']"""),
    ("Auth(", r"""Auth\(["'][^"'\n]{1,80}["'], ?["']([^"'\n]{4,200})["']"""),
    ("auth=(", r"""auth=\(["'][^"'\n]{1,80}["'], ?["']([^"'\n]{4,200})["']"""),
]
_COMPILED_PLACES = [(word, re.compile(pattern)) for word, pattern in _PLACES]
_URL_LOGIN = re.compile(r"""://([^\s/:@"']{0,64}):([^\s/"'\\]{1,200})@[\w\[$]""")
_SCHEME = re.compile(r"(?:[Bb]earer|Basic|[Tt]oken|Bot) ([\w+/.~=-]{8,})")
_COOKIE = re.compile(r"(?:session|SESSION|sess|SESS|sid|SID)(?:_?id|ID)?=([\w%+/.-]{16,})")
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----|(Private-Lines): \d+")
_KEY_HEADER = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment): ")
_LINE_PIECE = re.compile(r"(?:\\{1,2}[nr]|\n)|((?:[^\\\n]|\\(?![\\nr]))+)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")

_TELLING = re.compile(r"pass|secret|token|key|pw|psk|auth|cred|salt|sig|pepper|[_-]pat")
_NAME_END = re.compile(rf"[\w-]{{0,{MAX_NAME}}}", re.ASCII)
_QUOTE = r"""\\{0,3}["'`]"""
_JOINT = re.compile(
    rf"(?:{_QUOTE}\]?)?(?:"
    # A pair is `name: X, value: Y`.
    rf"(?P<pair>(?:,?(?:\s|\\n){{1,40}}{_QUOTE}|(?:\s|\\n){{1,40}})value(?:{_QUOTE})? ?[:=] ?)"
    r"|(?::? (?:str|String|string|&str))?[ \t]{0,30}(?P<sign>:=|=>|\?=|=(?![=~])|:(?!:))[ \t]{0,30}"
    rf"|(?P<comma>, ?|\()(?={_QUOTE})|(?P<tag>>)|(?P<space>[ \t]{{1,30}}))"
)
_QUOTED = re.compile(
    r"""[bru]?(?:"((?:[^"\\\n]|\\.){1,4000})"|'((?:[^'\\\n]|\\.){1,4000})'"""
    r"""|\\{1,3}"([^"\\\n]{1,4000})\\{1,3}"|`([^`\n]{1,4000})`)"""
)
_BARE = re.compile(r"""[^\s"'`\\<]{1,4000}""")
_LINE_END = re.compile(r"""[ \t]*(?:\r|\n|\Z|\\[nr]|"[,}]|[ \t]#)""")
_LINE_START = re.compile(r"(?:\A|\n|\\n|\d[:\t]|[;?&\"']|(?:\A|\n)[-+#] ?|\s--?D?|-e )\Z")
_CODE = re.compile(
    r"[\w.$@:>!*&-]*[(\[{]|[A-Za-z_$][\w$]*(?:(?:\.|->|::)[A-Za-z_]\w*)+[,;:)!?]*\Z|.*[,;:)\]}]\Z"
)
_NAME_OR_TYPE = re.compile(r"[*&@:]?[A-Za-z_]+[?!]?|[iuf]\d+|u?int\d+|[A-Za-z_]+\d")
_TYPES_AND_STATES = "bytes bool boolean number integer object unknown never varchar inherit invalid incorrect"
_TYPES_AND_STATES += " missing expired disabled enabled nothing"
_SETTERS = ("set", "with")
_DIRECTIVES = ("requirepass", "masterauth")


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are. Spans may overlap, and none holds a line break."""
    codes = list(_COLOUR.finditer(text))
    if not codes:
        return list(_spans(text))
    places, removed = [], [0]  # where each code was in the plain text, and how much had gone by then
    for code in codes:
        places.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    spans = list(_issued(text, after={code.end() for code in codes}))
    for start, stop in _spans(_COLOUR.sub("", text)):
        spans.append(
            (start + removed[bisect_right(places, start)], stop + removed[bisect_right(places, stop - 1)])
        )
    return spans


def _spans(text: str) -> Iterator[Span]:
    yield from _issued(text, after=set())
    yield from _private_keys(text)
    yield from _named(text)
    for word, pattern in _COMPILED_PLACES:
        if word in text:
            yield from (match.span(1) for match in pattern.finditer(text) if not is_placeholder(match[1]))
    for match in _URL_LOGIN.finditer(text):
        is_real_word = match[2].isalpha() and match[2].islower() and not is_placeholder(match[1])
        if is_real_word or not is_placeholder(match[2]):  # only user:password stands for a login
            yield match.span(2)
    for match in _SCHEME.finditer(text):
        in_header = "uthorization" in text[max(0, match.start() - 20) : match.start()]
        if is_secret_value(Kind.PASSWORD if in_header else Kind.KEY, match[1]):
            yield match.span(1)
    yield from (match.span(1) for match in _COOKIE.finditer(text) if looks_random(match[1]))


def _issued(text: str, after: set[int]) -> Iterator[Span]:
    """Keys that begin as a provider's do. One starts a word, or stands at a position in `after`."""
    position = 0
    while match := _ISSUED.search(text, position):
        starts_word = match.start() in after or _WORD_START.match(text, match.start())
        has_variety = re.search(r"\d.*\d|[a-z][A-Z].*[a-z][A-Z]|^A[KS]IA|[a-z]{20}", match[0][:200])
        is_real = has_variety and not is_placeholder(match[0]) and "xxxx" not in match[0].lower()
        if starts_word and is_real and (looks_random(match[0]) or not match[0].startswith("key-")):
            yield match.span()
        position = match.end()


def _private_keys(text: str) -> Iterator[Span]:
    """The lines after a key's first line, or before its last: output may hold only one of the two."""
    reach = MAX_KEY_LINES * 100
    edges = list(_KEY_EDGE.finditer(text))
    for number, edge in enumerate(edges):
        if edge[1] == "END":
            start = max(edge.start() - reach, edges[number - 1].end() if number else 0)
            pieces = list(_LINE_PIECE.finditer(text, start, edge.start()))[::-1]
        else:
            stop = edges[number + 1].start() if number + 1 < len(edges) else len(text)
            pieces = list(_LINE_PIECE.finditer(text, edge.end(), min(stop, edge.end() + reach)))
        yield from _key_lines(text, [piece for piece in pieces if piece[1]])


def _key_lines(text: str, lines: list[re.Match[str]]) -> Iterator[Span]:
    misses = 0
    for line in lines:
        runs = list(_BASE64.finditer(text, *line.span()))
        if not runs or _KEY_HEADER.search(line[0]):
            continue
        long_runs = [run for run in runs if len(run[0]) >= 20 and (len(run[0]) >= 60 or looks_random(run[0]))]
        # A key's last line may be short. It stands alone, or after the number that grep gives it.
        if not long_runs and re.fullmatch(rf"\s*(?:\S*\d[:\t-])?{re.escape(runs[-1][0])}\s*", line[0]):
            long_runs = runs[-1:] if len(runs[-1][0]) % 4 == 0 and not runs[-1][0].isdigit() else []
        yield from (run.span() for run in long_runs)
        if not long_runs:
            misses += 1
        if misses > 1:
            return


def _named(text: str) -> Iterator[Span]:
    """Values that are given to a name such as `password`."""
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
        name = text[start:position]
        kind = kind_of(name.rpartition(".")[2] if name.startswith(("self.", "this.")) else name)
        if kind == Kind.ORDINARY:
            continue
        span = _value(text, name, kind, text[max(0, start - 4) : start], joint)
        if span:
            yield span
            position = span[1]


def _start_of_name(text: str, inside: int) -> int:
    start = inside
    while start > max(0, inside - MAX_NAME) and (text[start - 1].isalnum() or text[start - 1] in "_.-"):
        start -= 1
    if text[start - 1 : start + 1] in ("\\n", "\\t", "\\r") and start < inside:
        start += 1
    return start


def _value(text: str, name: str, kind: Kind, before: str, joint: re.Match[str]) -> Span | None:
    """The secret after `name` and `joint`, if there is one. `before` is the text just before the name."""
    if joint["space"] and not (name.startswith("--") or name in _DIRECTIVES or _is_declared(name, before)):
        kind = Kind.KEY
    if joint["comma"] and not (
        name.isupper() or (joint["comma"] == "(" and name.rpartition(".")[2].startswith(_SETTERS))
    ):
        kind = Kind.KEY
    if quoted := _QUOTED.match(text, joint.end()):
        group = quoted.lastindex or 0
        return quoted.span(group) if _is_secret_literal(name, kind, quoted[group]) else None
    bare = _BARE.match(text, joint.end())
    if not bare:
        return None
    value = bare[0]
    if before.endswith(("?", "&")) or re.search(r"&\w+=", value):
        value = re.split(r"[&#)]", value)[0]
    elif joint["sign"] == "=" and before.endswith((";", "; ")):
        value, kind = value.partition(";")[0], Kind.PASSWORD if kind == Kind.TOKEN else kind
    elif looks_random(value.rstrip(",;.)}")) or (name.isupper() and value.endswith(";")):
        value = value.rstrip(",;.)}")
    span = (bare.start(), bare.start() + len(value))
    if joint["tag"]:
        is_literal = text.startswith("</", bare.end())
    else:
        is_literal = _is_literal(name, value, before, joint, bool(_LINE_END.match(text, span[1])))
    return span if is_literal and is_secret_value(kind, value) else None


def _is_declared(name: str, before: str) -> bool:
    return name.isupper() and before in ("ENV ", "ine ", "env ", "etx ")  # ENV, #define, setenv, setx


def _is_secret_literal(name: str, kind: Kind, value: str) -> bool:
    if value[0] in " ,;:)]}+." and not looks_random(value):
        return False  # the quotation mark closed a string, and this is the code after it
    if " " in value or (kind != Kind.PASSWORD and re.search(r"[\[({<]|&\w+=", value)):
        is_phrase = re.fullmatch(r"[a-z0-9]+(?: [a-z0-9]+){2,}", value)
        if (
            not is_phrase
            or not (name.isupper() or "phrase" in name.lower())
            or set(words_of(name)) & set(value.split())
        ):
            return False
    if value.startswith("-----") or re.match(r"\\[xu0]", value) or _repeats(name, value):
        return False
    return is_secret_value(kind, value)


def _repeats(name: str, value: str) -> bool:
    """Whether the value only spells the name again, as in `RESET_PASSWORD = "reset-password"`."""
    return words_of(name)[-2:] == words_of(value)[-2:]


def _is_literal(name: str, value: str, before: str, joint: re.Match[str], ends_line: bool) -> bool:
    """Whether a value with no quotation marks is data, as in a shell or YAML, and not code or prose."""
    if not value or _repeats(name, value):
        return False
    if looks_random(value):
        return True
    tight = joint[0] == "="
    if (
        tight
        and name.isupper()
        and not re.match(r"[A-Za-z_][\w.]*[(\[]|.*[,)]\Z|[a-z_]+\.[A-Za-z_.]+\Z", value)
    ):
        return True
    if _CODE.match(value) or value.lower() in _TYPES_AND_STATES.split() or value.startswith("-"):
        return False
    is_setting = bool(_LINE_START.search(before)) or name.startswith("-")
    if value.isdigit():
        return len(value) >= 6 and ends_line
    if not _NAME_OR_TYPE.fullmatch(value):
        return (
            ends_line or tight or bool(joint["space"]) or bool(re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]", value))
        )
    # A bare word. Code would have a variable's or a type's name here.
    if "_" in value or len(value) < 6 or not value[0].isalpha():
        return False
    if joint["space"]:
        return value.islower() and (ends_line or value[-1].isdigit())
    if joint["sign"] == ":" or joint["pair"]:
        return (ends_line and value.islower()) or value[-1].isdigit()
    return (is_setting or (tight and value[-1].isdigit())) and (tight or ends_line) and not value.isupper()
