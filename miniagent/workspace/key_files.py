"""The secrets of one workspace."""

from collections.abc import Sequence
from pathlib import Path

from miniagent.text.secrets import Secrets


class WorkspaceSecrets(Secrets):
    def __init__(self, root: Path, *keys: str | None, reveal: Sequence[str] = ()) -> None:
        super().__init__(*keys)
