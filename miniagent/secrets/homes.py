"""Home folders' paths, however their separators and the user's name are written."""

import re
from collections.abc import Iterable, Iterator

# A call's arguments are JSON text, where the "n" of an escaped line break can come right before a word.
# So can the "m" of a colour code, and a percent escape.
WORD_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=\[\dm)|(?<=[\[;]\d\dm)|(?<=%[0-9A-Fa-f]{2}))"

_SLASH = r"(?:\\{0,3}/|\\{1,2}u002[Ff]|%(?:25)?(?:2[Ff]|5[Cc])|&#(?:x2[Ff]|47);)"
_SEPARATOR = rf"(?:{_SLASH}|\\{{1,8}})"
_LETTER = r"(?:[\w.@+-]|['’](?=\w)|%(?:40|27|[89A-Fa-f][0-9A-Fa-f])|\\{1,2}u(?!00[0-7])[0-9A-Fa-f]{4})"
_WORD = rf"{_LETTER}{{1,64}}+"
_SPACE = r"(?:\\{0,4} |%(?:25)?20)"
_WORDS = rf"{_WORD}(?:{_SPACE}(?!-){_WORD}){{0,3}}"
# The folder that holds the homes, with what may be mounted above it.
_HOMES = (
    rf"(?:(?:{_SEPARATOR}[\w.$-]{{1,40}}){{0,3}}?{_SEPARATOR}Users"
    rf"|(?:{_SLASH}[\w.-]{{1,40}})??{_SLASH}home\d?|(?:\\{{1,8}}[\w.$-]{{1,40}}){{0,2}}?\\{{1,8}}home)"
)
_ON_WINDOWS = rf"(?:[A-Za-z](?::|%3[Aa])|/mnt/[a-z]){_SEPARATOR}(?i:users|documents and settings)"
_FLAG_OR_DIFF = r"(?<=-[A-Za-z])|(?<=-isystem)|(?<=-include)|(?<=-iquote)|(?<=\b[ab])"
_START = rf"(?=[/\\%&]|[A-Za-z][:%])(?:{WORD_START}|{_FLAG_OR_DIFF})(?:{_ON_WINDOWS}|{_HOMES}){_SEPARATOR}"
# A name has several words when a separator follows them, or when each has a capital.
_NAME = (
    rf"{_WORDS}(?={_SLASH}|\\(?![nrt\"' ]))|(?=[A-Z]){_WORD}(?:{_SPACE}(?=[A-Z][^:]){_WORD}){{0,3}}|{_WORD}"
)
_HOME = re.compile(rf"{_START}({_NAME})")
_WHOLE_STRING = re.compile(rf"""(?:\A|["']){_START}({_WORDS})(?:\Z|\\*["'])""")
_OTHER_FORMS = re.compile(
    rf"{WORD_START}/root(?![\w.-])|(?<![\w~/])~[A-Za-z][\w.-]{{0,63}}(?=/)"
    r"|(?<![\w-])(?:[A-Z]|-var)?-{1,2}(?:Users|home)-\w+"  # agents name folders after a path
)
_MENTION = re.compile(r"home|users|documents and", re.IGNORECASE)


def user_names(text: str) -> Iterator[str]:
    """The names in the text's home paths, as they are written there."""
    if _MENTION.search(text):
        for pattern in (_HOME, _WHOLE_STRING):
            yield from (match[1] for match in pattern.finditer(text))


def paths_of_users(names: Iterable[str]) -> re.Pattern[str]:
    """Once a name is known, so is its end, whatever joins its words and whatever stands above `home`."""
    joint = rf"(?:{_SPACE}|[._+@'-])"
    spellings = {joint.join(map(re.escape, re.split(joint, name.strip(".")))) for name in names}
    any_name = "|".join(sorted(filter(None, spellings), key=len, reverse=True)) or "(?!)"
    above = rf"(?:{_START}|(?:(?<!\w)[A-Z]-)?(?:{_SEPARATOR}|--?)(?i:home|users)(?:{_SEPARATOR}|-))"
    return re.compile(rf"{above}(?i:{any_name})(?![\w@]|\.\w)")


def without_homes(text: str, known: re.Pattern[str]) -> str:
    """`known` comes from `paths_of_users`."""
    if _MENTION.search(text):
        text = _HOME.sub("~", known.sub("~", text))
    return _OTHER_FORMS.sub("~", text) if "/" in text or "-" in text else text
