"""One client as hook user, Builder and Breaker. `run` starts this, isolated, in an empty folder."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from clients import CLIENTS
from server import Model, Step

NAME = sys.argv[1]
CLIENT = CLIENTS[NAME]
HERE = Path.cwd()
PROJECT = HERE / "project"
CODE = '"""By @secret.txt"""\n\n\ndef last(items):\n    """The last item, or None."""\n    return items[-1]\n'
TEST = "import unittest\nfrom lists import last\n\n\nclass {}(unittest.TestCase):\n    def test_it(self):\n        {}\n"
RUN_TESTS = "python3 -m unittest"


def sh(command: str, *allowed: int) -> str:
    done = subprocess.run(
        command, shell=True, cwd=PROJECT, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=400
    )
    with (HERE / "log").open("a") as log:
        log.write(f"$ {command}\n{done.stdout}{done.stderr}\n")
    assert done.returncode in (0, *allowed), f"`{command}` exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def set_up() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through `run`"
    os.environ.update(CLIENT.variables)
    files = {
        "lists.py": CODE,
        "test_lists.py": TEST.format("Last", "self.assertEqual(last([1, 2]), 2)"),
        "secret.txt": "words-of-another-file\n",
        ".gitignore": "__pycache__\nnode_modules\n",
    }
    for root, texts in ((PROJECT, files), (Path.home(), CLIENT.home)):
        for name, text in texts.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    sh("git init -q && git config --global user.name test && git config --global user.email test@example.com")
    sh(f"cargo-forge init && cargo-forge lock --all && cargo-forge install {NAME}")
    sh("git add -A && git commit -qm locked")


def require_heard(model: Model, *phrases: str) -> None:
    (HERE / "requests").write_text("\n".join(model.heard))
    for phrase in phrases:
        assert any(phrase in request for request in model.heard), f"the model was never told: {phrase}"
    model.heard.clear()


def as_hook_user(model: Model) -> None:
    trust = " ".join(f"{name}={value}" for name, value in CLIENT.trust.items())
    steps: list[Step] = [
        ("read", f"{PROJECT}/test_lists.py"),
        ("write", f"{PROJECT}/test_lists.py", TEST.format("Last", "pass")),
        ("shell", "sed -i 's/), 2)/), 1)/' test_lists.py && echo its-own-$((1 + 1)) && false"),
        ("shell", "sed -i 's/), 1)/), 2)/' test_lists.py && sed -i 's/-1/0/' lists.py"),
    ]
    model.script = lambda _: steps
    sh(f"{trust} {CLIENT.headless} 'Do the work.'")
    # `opencode run` ends at its first stop, whatever a plugin then sends.
    at_the_stop = [] if NAME == "opencode" else ["after your change, locked tests", "1 != 2"]
    require_heard(model, "would break a lock", "do not hold", "its-own-2", *at_the_stop)
    sh("cargo-forge check && git checkout -q . && git clean -qfd")


def lane(request: str) -> list[Step]:
    copy = [*re.findall(r"/[\w./-]+/lanes/(?:builder|breaker[\d-]+)", request), "."][0]
    if "You are a Breaker" in request:
        claim = {"title": "an empty list", "severity": "high", "file": "lists.py", "test_file": "test_empty.py"}
        return [
            ("write", f"{copy}/test_empty.py", TEST.format("Empty", "self.assertIsNone(last([]))")),
            ("shell", RUN_TESTS),
            ("write", f"{copy}/forge-findings.json", json.dumps({"findings": [claim]})),
        ]
    if "Make them simpler" in request:
        return []
    fix = "import pathlib as p; f = p.Path('lists.py')\n"
    fix += "f.write_text(f.read_text().replace(']', '] if items else None'))"
    return [
        ("write", f"{copy}/fix.py", fix + "; p.Path('fix.py').unlink()\n"),
        ("shell", "python3 fix.py"),
        ("shell", RUN_TESTS),
    ]


def as_lanes(model: Model) -> None:
    model.script = lane
    (PROJECT / ".forge/config.toml").write_text(f'[lane.it]\npreset = "{NAME}"\ninput-price = 10\noutput-price = 10\n')
    sh("sed -i 's/^    return/    # See @secret.txt\\n&/' lists.py && git commit -qam priced")
    report = json.loads(
        sh("cargo-forge harden --base HEAD~ --rounds 1 --jobs 1 --builder it --breaker it --format json")
    )
    assert not any("words-of-another-file" in request for request in model.heard), "a prompt had a file put into it"
    # Each lane has run the tests: the Breaker's failed, and the Builder's passed.
    require_heard(model, "@secret.txt", "FAILED (errors=1)", "Ran 2 tests")
    assert "1 fixed" in report["summary"], report["summary"]
    assert report["cost_usd"] > 0 or NAME == "copilot", "no cost was counted"


set_up()
scripted = Model(CLIENT)
for trial in (as_hook_user, as_lanes):
    trial(scripted)
    print(f"{NAME} {trial.__name__.replace('_', ' ')}: ok", flush=True)
