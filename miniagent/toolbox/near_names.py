"""Finding the file that a model meant, when the name that it gave does not exist."""

import contextlib
import difflib
import os
import re
import unicodedata
from pathlib import Path

from miniagent.paths import files_by_depth
from miniagent.secrets import MaskError, ToPath
from miniagent.toolbox.access import Access
from miniagent.toolbox.tool import ToolError
from miniagent.workspace.snapshots.entries import names_in

MAX_OFFERED = 3
LEAST_LIKENESS = 0.75
_MAY_HAVE_TWIN = re.compile(r"[^!-~]|'")


def find_file(access: Access, path: str, *, write: bool) -> Path:
    """As `access.resolve`, but a name that only looks the same is found too, and so is one with a mask."""
    try:
        path = access.secrets.unmask(path, ToPath(access.sandbox.root))
    except MaskError as error:
        raise ToolError(str(error)) from None
    target = access.resolve(path, write=write)
    if os.path.lexists(target):
        return target
    found = Path(target.anchor)
    for part in target.parts[1:]:
        if _MAY_HAVE_TWIN.search(part) and not os.path.lexists(found / part):
            twins = [name for name in names_in(str(found)) if _as_seen(name) == _as_seen(part)]
            part = twins[0] if len(twins) == 1 else part
        found /= part
    return target if found == target else access.resolve(str(found), write=write)


def offer_near(access: Access, target: Path) -> str:
    """A question that names the likeliest files, or ""."""
    beside = {_as_seen(name).lower(): name for name in names_in(str(target.parent))}
    wanted = _as_seen(target.name).lower()
    close = difflib.get_close_matches(wanted, beside, MAX_OFFERED, LEAST_LIKENESS)
    elsewhere = [
        Path(entry.path)
        for entry in files_by_depth(access.sandbox.root)
        if _as_seen(entry.name).lower() == wanted
    ]
    names = []
    for path in dict.fromkeys([*elsewhere[:MAX_OFFERED], *(target.parent / beside[name] for name in close)]):
        with contextlib.suppress(ToolError, UnicodeError):  # not the model's to read, or not to be typed
            names.append(access.name_of(access.resolve(str(path), write=False)))
    return f" Did you mean {' or '.join(names[:MAX_OFFERED])}?" if names else ""


def _as_seen(name: str) -> str:
    """macOS puts narrow spaces in screenshots' names, and stores accents apart from their letters."""
    composed = unicodedata.normalize("NFC", name).replace("’", "'")
    return "".join(" " if character.isspace() else character for character in composed)
