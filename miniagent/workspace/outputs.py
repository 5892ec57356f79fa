"""Writing a command's output file without destroying a file of another kind."""

from collections.abc import Callable, Sequence
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.workspace.files import write_atomically

HEAD_BYTES = 4096


def check_output(path: Path, is_own: Callable[[bytes], bool], inputs: Sequence[Path] = ()) -> None:
    """Refuse a path that holds an input, or anything whose first bytes `is_own` does not recognise."""
    try:
        if path.is_dir():
            raise MiniagentError(f"{path} is a folder: give a file's name")
        if not path.is_file() or path.stat().st_size == 0:
            return
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise MiniagentError(f"{path} is an input, and is never overwritten: choose another name")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise MiniagentError(f"cannot write {path}: {error.strerror}") from None
    if not is_own(head):
        raise MiniagentError(
            f"{path} was not written by this command, and is never overwritten: choose another name"
        )


def save_output(path: Path, text: str, is_own: Callable[[bytes], bool], inputs: Sequence[Path] = ()) -> None:
    """Write the whole file or nothing. It holds what a trace holds, so it is as private as one."""
    check_output(path, is_own, inputs)
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(text.encode())
        else:
            write_atomically(path.resolve(), text.encode(), 0o600)
    except OSError as error:
        raise MiniagentError(f"cannot write {path}: {error.strerror}") from None
