"""Removes secrets from what a service logs."""

from .records import redact_record
from .text import MASK, StreamRedactor, redact_text, redact_url

__all__ = ["MASK", "StreamRedactor", "redact_record", "redact_text", "redact_url"]
