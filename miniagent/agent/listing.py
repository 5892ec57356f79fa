"""A short picture of the project's folder and of the system, for the first request."""

import contextlib
import os
import platform
import shutil
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePath

from miniagent.structure.file_kinds import chooses_tests
from miniagent.structure.file_roles import FOREIGN_FOLDERS, Role, role_of
from miniagent.workspace.repository import find_repository
from miniagent.workspace.snapshots.leaving_out import IgnoreFile, is_ignored, rules_in

MAX_TOKENS = 250
AT_THE_START = "At the start, the project folder"
MAX_SCANNED, MAX_SCANNED_IN_ONE = 5000, 500  # entries
FIRST_FOLDERS = 12  # at the top, which are shown before all else
MAX_WEIGHT = 100_000  # bytes. A larger file, which may be generated, counts for no more
LATER, LAST = 1000, 2000  # ranks behind those of all source and tests that can fit


@dataclass
class _Folder:
    path: PurePath  # from the root
    folders: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # of its files
    is_scanned_whole: bool = True

    def files(self, role: Role) -> list[str]:
        """The largest first."""
        names = [name for name in self.sizes if role_of(self.path / name) == role]
        return sorted(names, key=lambda name: (-self.sizes[name], name))

    def weight(self, names: list[str]) -> float:
        """Much code near the top is likeliest to be the project's core."""
        return sum(self.sizes[name] for name in names) / max(1, len(self.path.parts))


def describe_system() -> str:
    """What a model must know to write commands that work here."""
    system = (
        "macOS (BSD tools: `sed -i ''`, no `timeout`)" if platform.system() == "Darwin" else platform.system()
    )
    python = "" if shutil.which("python") or not shutil.which("python3") else " Python is `python3`."
    return f"The system is {system}.{python}"


def describe_folder(
    root: Path, count: Callable[[str], int], max_tokens: int = MAX_TOKENS, name: str = ""
) -> str:
    """One line for each folder. Where not all fits, the source and the tests come first.

    `name` is the folder's, unless it is the project's own at the start.
    """
    folders = {folder.path: folder for folder in _scan(root)}
    ranked = [(path, name) for _, path, name in sorted(_ranked(list(folders.values())))]
    entries = list(dict.fromkeys(ranked))[:max_tokens]
    if not entries:
        return f"{f'{name}/' if name else AT_THE_START} has no visible files."

    def text_of(length: int) -> str:
        shown: dict[PurePath, list[str]] = {PurePath(): []}
        for path, entry in entries[:length]:
            shown.setdefault(path, []).append(entry)
        return "\n".join(_line(folders[path], names, name) for path, names in shown.items() if names)

    return text_of(bisect_right(range(1, len(entries) + 1), max_tokens, key=lambda n: count(text_of(n))))


def _line(folder: _Folder, names: list[str], top: str) -> str:
    lead = f"{top / folder.path}/:" if folder.path.parts or top else f"{AT_THE_START} holds:"
    has_more = len(names) < len(folder.folders) + len(folder.sizes) or not folder.is_scanned_whole
    ordered = sorted(
        names, key=lambda name: "" if name.endswith("/") else name
    )  # folders stay in their order
    return f"{lead} {', '.join(ordered)}{' and more' if has_more else ''}"


def _ranked(folders: list[_Folder]) -> Iterator[tuple[int, PurePath, str]]:
    """Each name after its rank and its folder. A name may come twice, and its lower rank counts."""
    top = folders[0]
    with_code: dict[str, int] = {}  # the folders at the top, each with its place
    steps: dict[Role, int] = {"source": 1, "tests": 3}  # so three names of source come for each test's
    for role, step in steps.items():
        files = [(folder, names) for folder in folders if (names := folder.files(role))]
        files.sort(key=lambda pair: -pair[0].weight(pair[1]))
        for place, (folder, names) in enumerate(files[:MAX_TOKENS]):
            if folder is not top:
                with_code.setdefault(f"{folder.path.parts[0]}/", len(with_code))
            for number, name in enumerate(names):
                yield step * (1 + 4 * place + number * (place + 1)), folder.path, name
    for number, name in enumerate(sorted(top.folders, key=lambda name: with_code.get(name, LAST))):
        yield number - FIRST_FOLDERS, top.path, name
    for name in top.sizes:
        is_telling = chooses_tests(name) or name.lower().startswith("readme") or len(top.sizes) <= 6
        yield (0 if is_telling else LATER), top.path, name
    for place, folder in enumerate(folders[1:MAX_TOKENS]):
        for number, name in enumerate([*folder.folders, *folder.sizes]):
            yield LAST + 4 * place + number, folder.path, name


def _scan(root: Path) -> Iterator[_Folder]:
    """The root, and then the upper folders first. Links are not followed."""
    waiting = deque([(PurePath(), _rules_above(root))])
    scanned = 0
    while waiting and scanned < MAX_SCANNED:
        path, rules = waiting.popleft()
        folder, rules = _Folder(path), rules + rules_in(str(root / path))
        with contextlib.suppress(OSError), os.scandir(root / path) as found:
            entries = sorted(islice(found, MAX_SCANNED_IN_ONE), key=lambda entry: entry.name)
            folder.is_scanned_whole = len(entries) < MAX_SCANNED_IN_ONE
            scanned += 1 + len(entries)
            for entry in filter(_has_plain_name, entries):
                if not entry.is_dir(follow_symlinks=False):
                    if not _is_ignored_file(entry.path, rules):
                        folder.sizes[entry.name] = min(entry.stat(follow_symlinks=False).st_size, MAX_WEIGHT)
                elif not is_ignored(entry.path, rules):
                    folder.folders.append(f"{entry.name}/")
                    if entry.name not in FOREIGN_FOLDERS:
                        waiting.append((path / entry.name, rules))
        yield folder


def _rules_above(root: Path) -> tuple[IgnoreFile, ...]:
    """None count for a folder that is itself ignored, since the user has chosen to work there."""
    repository = find_repository(root)
    above = [folder for folder in root.parents if repository and folder.is_relative_to(repository.top)]
    rules = tuple(each for folder in reversed(above) for each in rules_in(str(folder)))
    return () if is_ignored(str(root), rules) else rules


def _is_ignored_file(path: str, rules: tuple[IgnoreFile, ...]) -> bool:
    verdicts = (own.spec.check_file(path[len(own.folder) + 1 :]).include for own in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _has_plain_name(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    return name.isprintable() and len(name) <= 80 and not name.startswith(".") and name != "__pycache__"
