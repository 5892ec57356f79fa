"""What commands may reach. Each kind of confinement is built from this."""

from typing import Literal, NamedTuple

LENGTH_BYTES = 8  # before each order to the keeper
MCP_DESCRIPTOR = 187  # a command's line to miniagent, at a number that scripts do not use
TOOL_CACHES = ".tool-caches"  # the folder in which a reading command's test runner keeps its cache

Right = Literal["hide", "read", "write"]


class Rules(NamedTuple):
    """Whatever `paths` does not name may be read, and not written."""

    paths: tuple[tuple[str, Right], ...]  # outer folders first: the last rule that covers a path holds
    network: bool
    reading: bool = False  # only scratch files and runners' caches are writable, and other tries are reported

    def having(self, right: Right) -> list[str]:
        return [path for path, given in self.paths if given == right]

    def right_at(self, path: str) -> Right:
        rights = [right for folder, right in self.paths if is_inside(path, folder)]
        return rights[-1] if rights else "read"


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
