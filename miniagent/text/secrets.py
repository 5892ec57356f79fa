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
