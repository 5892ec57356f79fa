"""The logs that a measure is given: files, and folders of them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.trace.store import Trace

SUFFIXES = (".json", ".jsonl", ".traj")


def find(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each log once, and whether it was named itself rather than found in a folder."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        if not path.exists():
            raise MiniagentError(f"there is no file or folder {path}")
        if not path.is_dir():
            found[path.resolve()] = path, True
            continue
        files = [file for file in sorted(path.rglob("*")) if _is_log(file)]
        if not files:
            raise MiniagentError(f"{path} holds no logs ({', '.join(SUFFIXES)}, packed or not)")
        for file in files:
            found.setdefault(file.resolve(), (file, False))
    return dict(found.values())


def _is_log(file: Path) -> bool:
    name = file.name.lower().removesuffix(".gz").removesuffix(".zst")
    return name.endswith(SUFFIXES) and not name.startswith(".") and file.is_file()


def read(files: dict[Path, bool], skip: Callable[[str], None]) -> Iterator[tuple[Path, Trace]]:
    """A named file must be readable. A folder may hold other JSON, which is reported and passed over."""
    from miniagent.trace.importers import open_log

    readable = False
    for path, named in files.items():
        try:
            trace = open_log(path)
        except MiniagentError as error:
            if named or len(files) == 1:
                raise
            skip(str(error))
        else:
            readable = True
            yield path, trace
    if not readable:
        raise MiniagentError(f"none of the {len(files)} files is a log that miniagent reads")
