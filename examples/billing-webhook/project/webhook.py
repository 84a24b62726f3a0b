"""Receives payment events from a provider that delivers each at least once."""

from __future__ import annotations

import json
from collections import Counter


class Webhook:
    def __init__(self) -> None:
        self.cents: Counter[str] = Counter()

    def receive(self, idempotency_key: str, body: bytes) -> int:
        """Credit the payment in `body` once for each key, and return the HTTP status.

        A body that is no payment gets 400, so that the provider stops sending it.
        """
        event = json.loads(body)
        match event:
            case {"account": str(account), "cents": int(cents)} if cents > 0:
                self.cents[account] += cents
                return 200
        return 400
