"""A minimal coding agent for local models. The names in `__all__` are its whole Python interface."""

import importlib
from typing import TYPE_CHECKING, Any

from miniagent.errors import MiniagentError

if TYPE_CHECKING:
    from miniagent.compactor import Compactor

__all__ = ["Compactor", "MiniagentError"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `miniagent --help` imports click alone.
    if name == "Compactor":
        return importlib.import_module("miniagent.compactor").Compactor
    raise AttributeError(f"module 'miniagent' has no attribute {name!r}")
