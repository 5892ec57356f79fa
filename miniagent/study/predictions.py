"""What the agent changed in a repository, as the predictions that SWE-bench's harness reads."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.workspace.files import remove, write_atomically
from miniagent.workspace.snapshots import Snapshots
from miniagent.workspace.snapshots.entries import FileKind
from miniagent.workspace.undo.jobs import Change

GIT_SECONDS = 300
_STORED = (FileKind.FILE, FileKind.LINK)


def patch_of(snapshots: Snapshots, changes: Mapping[str, Change]) -> str:
    """A patch for `git apply`, without the new files that the project ignores.

    It is made in a repository of its own, since the agent may have written the workspace's git settings.
    """
    with tempfile.TemporaryDirectory() as folder:
        own, tree = Path(folder, "git"), Path(folder, "tree")
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(own)}

        def git(*arguments: str, work: Path = tree, given: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
            command = ["git", "--work-tree", str(work), *arguments]
            try:
                done = subprocess.run(
                    command, cwd=work, env=environment, input=given, capture_output=True, timeout=GIT_SECONDS
                )
            except subprocess.TimeoutExpired:
                raise MiniagentError("cannot make the patch: git did not end") from None
            if done.returncode not in ok:
                raise MiniagentError(f"cannot make the patch: {done.stderr.decode(errors='replace')}")
            return done.stdout

        tree.mkdir()
        git("init", "-q")
        attributes = own / "info/attributes"
        write_atomically(attributes, b"* -text\n")
        new = [path for path, change in changes.items() if change.before.kind not in _STORED]
        asked = b"".join(os.fsencode(f"./{path}\0") for path in new if changes[path].after.kind in _STORED)
        answer = git("check-ignore", "-z", "--stdin", work=snapshots.root, given=asked, ok=(0, 1))
        ignored = answer.split(b"\0")
        wanted = {path: change for path, change in changes.items() if os.fsencode(f"./{path}") not in ignored}
        trees = []
        for side in ("before", "after"):
            remove(tree)
            tree.mkdir()
            for path, change in wanted.items():
                if (entry := getattr(change, side)).kind in _STORED:
                    snapshots.write(entry, tree / path)
            git("add", "--all", "--force")
            trees.append(git("write-tree").decode().strip())
            (own / "index").unlink(missing_ok=True)
        try:
            return git("diff", "--binary", "--no-renames", *trees).decode()
        except UnicodeDecodeError:  # JSON holds only Unicode, and a binary patch is ASCII
            write_atomically(attributes, b"* -diff\n")
            return git("diff", "--binary", "--no-renames", *trees).decode()


def write_predictions(path: Path, model: str, patches: Mapping[str, str]) -> None:
    """`patches` are by instance."""
    rows = (
        {"instance_id": name, "model_name_or_path": model, "model_patch": patches[name]} for name in patches
    )
    write_atomically(path, "".join(f"{json.dumps(row)}\n" for row in rows).encode(), 0o600)
