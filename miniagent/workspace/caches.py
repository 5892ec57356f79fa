"""Package caches for commands. Each project has its own, apart from the user's, which stay read-only."""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.paths import cache_folder, private_folder, read_saved_text

KEPT_DAYS = 30  # after a project's last conversation
_FOLDERS = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "CCACHE_DIR": "ccache",
}
# Where test runners and linters keep their caches while a command may only read.
_WHILE_READING = {
    "TOX_ENV_DIR": "pytest",  # pytest puts its cache there. An option would clash with `-p no:cacheprovider`
    "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
    "MYPY_CACHE_DIR": "mypy",
    "RUFF_CACHE_DIR": "ruff",
    "GOCACHE": "go-build",
    "npm_config_cache": "npm",  # even `npm ls` writes a log
}
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_PYTEST_CACHE = re.compile(r"^\[(?:tool[.:])?pytest.*\n(?:(?!\[).*\n)*?[ \t]*cache_dir\b", re.MULTILINE)
# Without these, npm alone spends over a minute on a network that is not there.
_NO_RETRIES = ("npm_config_fetch_retries", "PIP_RETRIES", "UV_HTTP_RETRIES", "CARGO_NET_RETRY")
# A link cannot lead from one mount to another, and uv would warn of it at each install.
_QUIET = {"UV_LINK_MODE": "copy", "npm_config_update_notifier": "false"}


def project_cache(project: Path) -> Path:
    """Make the project's cache, and remove those that have long been unused."""
    folder = private_folder(cache_folder() / hashlib.sha256(bytes(project)).hexdigest()[:12])
    os.utime(folder)
    for other in folder.parent.iterdir():
        if other.is_dir() and time.time() - other.stat().st_mtime > KEPT_DAYS * 86_400:
            for inner, _, _ in os.walk(other):  # Go makes its folders read-only
                os.chmod(inner, 0o700)
            shutil.rmtree(other, ignore_errors=True)
    return folder


def cache_variables(cache: Path, user: Mapping[str, str], *, network: bool) -> dict[str, str]:
    """What to add to the `user`'s environment."""
    variables = {name: str(cache / folder) for name, folder in _FOLDERS.items()} | _QUIET
    if not network:
        variables |= dict.fromkeys(_NO_RETRIES, "0")
    return variables | _go(user, network) | _cargo(cache / "cargo", user, network)


def reading_variables(tool_caches: Path, project: Path, user: Mapping[str, str]) -> dict[str, str]:
    """No command that may write uses these caches, so what was put there unasked never runs with rights."""
    variables = {name: str(tool_caches / folder) for name, folder in _WHILE_READING.items()}
    if any(_names_a_cache(project / name) for name in _PYTEST_SETTINGS):  # only an option outranks that
        option = shlex.join(["-o", f"cache_dir={variables['TOX_ENV_DIR']}"])
        variables["PYTEST_ADDOPTS"] = f"{user.get('PYTEST_ADDOPTS', '')} {option}".lstrip()
    return variables


def reading_folders(tool_caches: Path, project: Path) -> list[Path]:
    """Those that a reading command may write, made now, since only what exists can be opened to it."""
    # No variable moves the folder in which Vitest compiles its settings. It reads no earlier file there.
    modules = project / "node_modules"
    folders = [tool_caches, *([modules / ".vite-temp"] if os.path.isdir(modules / "vitest") else [])]
    unlinked = [
        folder for folder in folders if os.path.realpath(folder) == str(folder)
    ]  # or it leads anywhere
    for folder in unlinked:
        with contextlib.suppress(OSError):
            folder.mkdir()
    return unlinked


def _names_a_cache(settings: Path) -> bool:
    with contextlib.suppress(MiniagentError):
        return bool(settings.is_file() and _PYTEST_CACHE.search(read_saved_text(settings)))
    return False


def _go(user: Mapping[str, str], network: bool) -> dict[str, str]:
    """Without the network, the modules that the user has downloaded stand in for it."""
    go_path = user.get("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go"
    downloads = Path(user.get("GOMODCACHE") or Path(go_path, "pkg/mod")).absolute() / "cache/download"
    if network or not downloads.is_dir():
        return {}
    return {"GOPROXY": f"{downloads.as_uri()},{user.get('GOPROXY') or 'direct'}"}


def _cargo(own: Path, user: Mapping[str, str], network: bool) -> dict[str, str]:
    """Cargo has one home for settings and downloads. The user's serves until something must be fetched."""
    theirs = Path(user.get("CARGO_HOME") or Path.home() / ".cargo")
    if not network and (theirs / "registry").is_dir() and not (own / "registry").is_dir():
        return {}
    link = own / "config.toml"
    if (theirs / link.name).is_file() and not own.is_symlink() and not os.path.lexists(link):
        own.mkdir(exist_ok=True)
        link.symlink_to(theirs / link.name)
    return {"CARGO_HOME": str(own)}
