"""The project's own rules for agents."""

from pathlib import Path

from miniagent.errors import MiniagentError

RULES_FILE = "AGENTS.md"
MAX_BYTES = 2**20


def project_rules(folder: Path) -> str:
    """The text of the folder's AGENTS.md, in any letter case. A link out of the folder is not followed."""
    names = sorted(path for path in folder.iterdir() if path.name.lower() == RULES_FILE.lower())
    if not names or not names[0].is_file() or not names[0].resolve().is_relative_to(folder.resolve()):
        return ""
    if names[0].stat().st_size > MAX_BYTES:
        raise MiniagentError(f"{names[0]} is larger than the limit of 1 MB")
    try:
        return names[0].read_text("utf-8-sig").strip()
    except UnicodeError:
        raise MiniagentError(f"cannot read {names[0]}: save it as UTF-8") from None
