"""The way back: text cut from the context is kept in files that read_file and grep open."""

import secrets
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.paths import data_folder, private_folder


def all_archives() -> Path:
    return data_folder() / "cut"


class Archive:
    """A folder of cut text. With `write=False` it gives the same paths and stores nothing, for replay."""

    def __init__(self, folder: Path | None = None, *, write: bool = True) -> None:
        # The name is short because the model pays for each mention of it.
        self.folder = folder or all_archives() / secrets.token_hex(4)
        self.write = write

    def keep(self, name: str, text: str) -> str:
        path = self.folder / name
        if self.write:
            try:
                private_folder(self.folder)
                path.write_bytes(text.encode())
            except OSError as error:
                raise MiniagentError(f"cannot write {path}: {error.strerror}") from None
        return str(path)
