import re

from .text import MASK

SENSITIVE = re.compile(r"password|token|authorization|api[_-]key", re.IGNORECASE)


def redact_record(record: object) -> object:
    """A copy of `record` without the values of its sensitive keys."""
    if isinstance(record, dict):
        return {key: MASK if SENSITIVE.search(str(key)) else redact_record(value) for key, value in record.items()}
    return record
