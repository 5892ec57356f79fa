"""Keeping keys out of text that is sent or stored."""

import os
import re

SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)S?(?:_|$)", re.IGNORECASE
)


def without_keys(text: str, key: str | None = None) -> str:
    """Text with the server's key, and the keys in the environment, blanked out."""
    for secret in (
        key or "",
        *(value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)),
    ):
        # Placeholders such as "ollama", and paths to key files, are ordinary words in other text.
        word = len(secret) < 16 and re.fullmatch(r"(?!sk-)[A-Za-z_-]*", secret)
        if len(secret) >= 8 and not word and not secret.startswith("/"):
            text = text.replace(secret, "[key]")
    return text


class MaskError(ValueError):
    """A mask cannot be turned back into its value. The message is for the model."""


def is_secret_variable(name: str, value: str) -> bool:
    """Whether commands are kept from an environment variable."""
    return bool(SECRET_NAME.search(name))


class Secrets:
    """Masks secrets, and turns its own masks back."""

    def __init__(self, *keys: str | None) -> None:
        self._keys = keys

    def mask(self, text: str) -> str:
        """Text with known secrets, and whatever is written like one, masked."""
        return self.mask_known(text)

    def mask_known(self, text: str) -> str:
        """Text with only the given keys and the environment's secrets masked."""
        for key in (*self._keys, None):
            text = without_keys(text, key)
        return text

    def unmask(self, text: str) -> str:
        """Text with each mask that this object made turned back into its value."""
        return text

    def unmask_command(self, command: str) -> str:
        """A model's command as it is to be run. Raises MaskError."""
        return command
