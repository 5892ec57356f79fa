"""Finding secrets by how they are written. Every search is bounded, so time grows with the text's length."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from miniagent.secrets.assignments import Span as Span
from miniagent.secrets.assignments import assigned_secrets
from miniagent.secrets.names import NameKind, is_placeholder, is_secret_value, looks_random
from miniagent.secrets.positions import unnamed_secrets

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
    r"|(?<![A-Z0-9])eyJ[\w-]{12,2000}+\.[\w-]{8,8000}+\.[\w-]*",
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
    ("htpasswd", rf"htpasswd -\w{{0,4}}b\w{{0,4}} \S{{1,200}} \S{{1,80}} {_ARGUMENT}"),
    ("echo ", rf"echo {_ARGUMENT}\S{{0,2}} \| (?:sudo -S|docker login)"),
    (":$", r"\w:(\$(?:[156y]|2[aby]|apr1)\$[\w$./]{20,200})"),
    ("pass:", r"""-pass(?:in|out)? pass:([^\s"'\\]+)"""),
    ("machine ", r"""machine \S+\s+login \S+\s+password ([^\s"'\\]+)"""),
    (" '", r"(?:IDENTIFIED (?:WITH \w+ )?BY|identified by|PASSWORD|with password) '([^'\n]{3,200})'"),
    ("IDENTIFIED BY", r"""IDENTIFIED BY "?((?=\w{0,40}\d)[\w$#!-]{6,200})"""),
    ("@tcp(", r"""\w:([^\s"':@]{1,200})@tcp\("""),
    ("sqlplus ", r"""sqlplus (?:-\w )?\w{1,80}/([^\s"'@]{1,200})"""),
    ("chpasswd", r"""echo ["']?[\w-]{1,80}:([^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd"""),
    ("-SecureString", r"""ConvertTo-SecureString (?:-String )?["']([^"'\n]{1,200})["']"""),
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
    yield from assigned_secrets(text)
    yield from unnamed_secrets(text)
    for word, pattern in _COMPILED_PLACES:
        if word in text:
            yield from (match.span(1) for match in pattern.finditer(text) if not is_placeholder(match[1]))
    for match in _URL_LOGIN.finditer(text):
        is_real_word = match[2].isalpha() and match[2].islower() and not is_placeholder(match[1])
        if is_real_word or not is_placeholder(match[2]):  # only user:password stands for a login
            yield match.span(2)
    for match in _SCHEME.finditer(text):
        in_header = "uthorization" in text[max(0, match.start() - 20) : match.start()]
        if is_secret_value(NameKind.PASSWORD if in_header else NameKind.KEY, match[1]):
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
