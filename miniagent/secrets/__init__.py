"""Secrets: `mask(text)` is the one way in, and `unmask(text, destination)` the one way out.

The rest of miniagent imports only from here. docs/safety.md has the rules.
"""

from miniagent.secrets.destinations import ToClient, ToCommand, ToFile, ToPath, ToSearch, ToUser
from miniagent.secrets.forms import MAX_KEY_LINES
from miniagent.secrets.key_files import WorkspaceSecrets, mask_salt
from miniagent.secrets.masks import (
    KnownSecrets,
    MaskError,
    Secrets,
    is_secret_variable,
    secrets_of_variable,
    split_at_open_mask,
)
from miniagent.secrets.names import is_key_file
from miniagent.secrets.redactor import Redactor

__all__ = [
    "MAX_KEY_LINES",
    "KnownSecrets",
    "MaskError",
    "Redactor",
    "Secrets",
    "ToClient",
    "ToCommand",
    "ToFile",
    "ToPath",
    "ToSearch",
    "ToUser",
    "WorkspaceSecrets",
    "is_key_file",
    "is_secret_variable",
    "mask_salt",
    "secrets_of_variable",
    "split_at_open_mask",
]
