"""The index on disk: one file for each project, which can always be thrown away."""

import contextlib
import marshal
import time
from array import array
from pathlib import Path
from typing import NamedTuple

from miniagent.finder.own_files import Stamp
from miniagent.paths import private_folder
from miniagent.workspace.files import remove, write_atomically

FILE = "terms-1"  # raise the number when terms are made or stored in another way
WORTH_SAVING = 2**18  # bytes of files. A smaller project is counted afresh in no time
KEPT_DAYS = 30  # after a project's index last changed


class Counted(NamedTuple):
    """One file's terms. A binary file has none."""

    stamp: Stamp
    length: int  # the sum of the counts
    terms: "array[int]"  # in rising order
    counts: "array[int]"


def load(folder: Path) -> dict[str, Counted]:
    try:
        return {
            path: Counted(Stamp(*stamp), length, array("I", terms), array("I", counts))
            for path, stamp, length, terms, counts in marshal.loads((folder / FILE).read_bytes())
        }
    except (OSError, EOFError, ValueError, TypeError):
        return {}


def save(folder: Path, files: dict[str, Counted]) -> None:
    """Also removes the indexes that have long been unused. On a full disk the next search is only slower."""
    if sum(file.stamp.size for file in files.values()) < WORTH_SAVING:
        return
    rows = [
        (path, tuple(file.stamp), file.length, file.terms.tobytes(), file.counts.tobytes())
        for path, file in files.items()
    ]
    with contextlib.suppress(OSError):
        write_atomically(private_folder(folder) / FILE, marshal.dumps(rows))
        for other in folder.parent.iterdir():
            if time.time() - other.stat().st_mtime > KEPT_DAYS * 86_400:
                remove(other)
