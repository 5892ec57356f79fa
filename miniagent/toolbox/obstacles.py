"""Telling when a command failed because of the sandbox. Programs say so only in their own words."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from miniagent.structure.commands import commands_in
from miniagent.workspace import sandbox as sandboxes
from miniagent.workspace.confine import listening_ports
from miniagent.workspace.sandbox import Reach, Sandbox

LAST_CHARACTERS = 6000  # of the output, in which a failure's cause is looked for
CURL_NO_SUCH_HOST = 6
_NO_NETWORK = re.compile(
    r"EAI_AGAIN|ENOTFOUND|ENETUNREACH|network is unreachable"
    r"|temporary failure (?:in name resolution|resolving)"
    r"|(?:could not|couldn't|unable to|failed to) resolve (?:host|proxy|address)|name or service not known"
    r"|nodename nor servname|failed to lookup address|dial (?:tcp|udp)\b|UnknownHostException"
    r"|from versions: none|connect EPERM|failed to establish a new connection(?!.*refused)",
    re.IGNORECASE,
)
_FETCHER = re.compile(
    r"(?:npm|npx|pnpm|yarn|bun|(?:python[\d.]* -m )?pip3?"
    r"|uvx?|poetry|cargo|go|curl|wget|git (?:clone|fetch|pull)) "
)
_NOT_REACHED = re.compile(r"refused|couldn't connect|failed to connect|not permitted", re.IGNORECASE)
_PORT = re.compile(r"(?:port[ =]|:)(\d{2,5})\b")
_READ_ONLY = r"read-?only file ?system|\bEROFS\b|readonly database"
_WRITE_ERRORS = {
    "sandbox-exec": rf"{_READ_ONLY}|operation not permitted|\bEPERM\b",
    "landlock": rf"{_READ_ONLY}|permission denied|\bEACCES\b",
}
_GIT_SETTINGS = re.compile(r"could not (?:write|lock|commit) config file|unable to write upstream")
_NAMED_PATH = re.compile(r"""['‘"`]([^'’"`\n]*/[^'’"`\n]*)['’"`]|([^\s:'‘’"`(]*/[^\s:'‘’"`),]*)""")


class Obstacle(NamedTuple):
    kind: Literal["network", "folder"]
    path: Path | None = None  # what could be made writable, when that is known and may be offered

    def widen(self, reach: Reach) -> Reach:
        if self.path:
            return reach._replace(writable=(*reach.writable, self.path))
        return reach._replace(network=True)


def find_obstacle(
    command: str, code: int | None, output: str, sandbox: Sandbox, reach: Reach
) -> Obstacle | None:
    """An exit code of 0 proves little, since `| tail` hides a failure, but then the signs must be clearer."""
    if not sandboxes.confinement():
        return None
    end, failed = output[-LAST_CHARACTERS:], code != 0
    barred = _barred_write(end, sandbox, reach, failed=failed)
    if barred or sandbox.rules(reach).network:
        return barred
    commands = commands_in(command) or []
    fetches = any(_FETCHER.match(" ".join([each.program, *each.runs[1:3], ""])) for each in commands)
    silent_curl = code == CURL_NO_SUCH_HOST and any(each.program == "curl" for each in commands)
    if (_NO_NETWORK.search(end) and (failed or fetches)) or silent_curl:
        return Obstacle("network")
    lines = [line for line in end.split("\n") if _NOT_REACHED.search(line)]
    ports = {int(port) for line in lines for port in _PORT.findall(line)}
    # The user's own database, say. Where such ports are not known, all are closed.
    if failed and ports and ((closed := listening_ports()) is None or ports & closed):
        return Obstacle("network")
    return None


def shows_a_refusal(output: str) -> bool:
    """Whether a command that ran read-only complains of anything that the sandbox may have caused."""
    signs = "|".join([_write_errors(), _NO_NETWORK.pattern, _NOT_REACHED.pattern])
    return bool(re.search(signs, output, re.IGNORECASE))


def _write_errors() -> str:
    return _WRITE_ERRORS.get(sandboxes.method(), _READ_ONLY)


def _barred_write(output: str, sandbox: Sandbox, reach: Reach, *, failed: bool) -> Obstacle | None:
    rules = sandbox.rules(reach)
    if _GIT_SETTINGS.search(output) and sandbox.repository and sandbox.repository.git_folders:
        settings = sandbox.repository.git_folders[0] / "config"
        if rules.right_at(str(settings)) != "write":
            return Obstacle("folder", settings)
    lines = output.split("\n")
    complaints = [
        number for number, line in enumerate(lines) if re.search(_write_errors(), line, re.IGNORECASE)
    ]
    for number in reversed(complaints):
        # Cargo and uv name the path a line or three before the cause.
        nearby = lines[max(0, number - 3) : number + 1] if failed else [lines[number]]
        for quoted, bare in reversed(_NAMED_PATH.findall("\n".join(nearby))):
            name = (quoted or bare).rstrip(".") or "/"
            path = Path(os.path.realpath(sandbox.root / os.path.expanduser(name.replace("\0", ""))))
            folder = next(place for place in (path, *path.parents) if os.path.isdir(place))
            if rules.right_at(str(path)) != "write" and os.access(folder, os.W_OK):
                return Obstacle("folder", folder if _may_offer(folder, sandbox) else None)
    is_plain = failed and re.search(_READ_ONLY, output, re.IGNORECASE)
    return Obstacle("folder") if is_plain else None


def _may_offer(folder: Path, sandbox: Sandbox) -> bool:
    kept = [*sandbox.hidden, *sandbox.controls, *sandbox.readable]
    return folder != folder.parent and not any(map(folder.is_relative_to, kept))
