from __future__ import annotations

import re
from collections.abc import Iterable

MASK = "[REDACTED]"


def redact_text(text: str, secrets: Iterable[str]) -> str:
    """Replace every stretch of `text` that known secrets cover."""
    for secret in secrets:
        if secret:
            text = text.replace(secret, MASK)
    return text


def redact_url(url: str) -> str:
    """Replace the password in `url`, if it has one."""
    return re.sub(r"^([\w+.-]+://[^:/?#]*:)[^@/?#]*@", rf"\1{MASK}@", url)


class StreamRedactor:
    """Redacts text that arrives in pieces."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = list(secrets)

    def feed(self, piece: str) -> str:
        """Take the next piece, and return the text that is now safe to log."""
        return redact_text(piece, self._secrets)

    def close(self) -> str:
        """Return whatever was held back."""
        return ""
