"""What the Python adapters of cargo forge share. `cargo forge init` writes it into each, and they are sealed.

An adapter asks the binary whether the locks hold, watches the locked tests run, and writes down
what it saw. The binary judges. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import builtins
import functools
import inspect
import os
import re
import shutil
import subprocess
import sys
import unicodedata
from json import dumps, loads
from pathlib import Path
from traceback import walk_tb
from types import FunctionType
from typing import Any, Iterator, NoReturn

TAMPERED = 3
NOT_CHECKED = (
    "cargo forge: locked tests were not checked, because `cargo-forge` is not on PATH. "
    "Activate the environment that has it, or install it as the README of cargo forge says."
)
KNOWN_FAILURE = "cargo forge: accepted as a known failure"
# What decides whether a test fails: a module, the classes in it, and their members.
ASSERTIONS = (
    ("pytest", "", "raises|approx|fail|warns|deprecated_call"),
    ("_pytest.python_api", r"Approx\w+|RaisesContext", "__eq__|__ne__|__exit__"),
    ("_pytest.approx", r"Approx\w+", "__eq__|__ne__"),
    ("_pytest.raises", r"Raises\w+", "__exit__|matches"),
    ("_pytest.recwarn", "WarningsChecker", "__exit__"),
    ("unittest.case", r"TestCase|_Assert\w+", r"assert\w+|fail|_baseAssertEqual|__exit__"),
    ("unittest.mock", "NonCallableMock|AsyncMockMixin", r"assert_\w+"),
)


class Body:
    """One call of a test's own function."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.state = "uncalled"
        self.error: BaseException | None = None

    def __enter__(self) -> None:
        self.state = "running"

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.state, self.error = "raised" if error is not None else "returned", error

    def watched(self) -> Any:
        if inspect.iscoroutinefunction(self.function):

            async def call_async(*args: Any, **kwargs: Any) -> Any:
                __tracebackhide__ = True
                with self:
                    return await self.function(*args, **kwargs)

            return functools.update_wrapper(call_async, self.function)

        def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with self:
                return self.function(*args, **kwargs)

        return functools.update_wrapper(call, self.function)


class Recorder:
    """One process of a run. `plan` is what `adapter start` answers, or what the binary passed in its place."""

    def __init__(self, stack: str, project: Path, plan: Any) -> None:
        self.stack, self.project, self.plan = stack, project, plan
        # An editor starts an environment's Python without activating it.
        scripts = os.path.dirname(sys.executable or "")
        self.binary = shutil.which("cargo-forge") or shutil.which("cargo-forge", path=scripts)
        self.tests: dict[str, Any] = {}
        self.log: Any = None
        self.unwritten: list[dict[str, Any]] = []
        self.status: int | None = None
        self.environment = dict(os.environ)
        self.real_exit, self.pid = os._exit, os.getpid()

    def ask(self, step: str, *arguments: str) -> Any:
        command = [str(self.binary), "adapter", step, self.stack, *arguments]
        try:
            done = subprocess.run(command, cwd=self.project, env=self.environment, capture_output=True, check=False)
        except OSError as error:
            return {"exit_code": 2, "message": f"cargo forge: cannot run {self.binary}: {error}"}
        try:
            answer = loads(done.stdout)
            return {**answer, "exit_code": int(answer["exit_code"]) or done.returncode}
        except (ValueError, KeyError, TypeError):
            said = (done.stdout + done.stderr).decode(errors="replace")
            return {"exit_code": 2, "message": f"cargo forge: {self.binary} gave no verdict.\n{said}"}

    def check_seals(self) -> int:
        """Get the plan, or else the status with which the run has to end."""
        if not self.binary:
            print(NOT_CHECKED, file=sys.stderr)
            return 2 if os.environ.get("CI") else 0
        answer = self.ask("start")
        if answer["exit_code"]:
            print(answer["message"], file=sys.stderr)
        else:
            self.plan = answer
        return int(answer["exit_code"])

    def open(self) -> None:
        # A runner that a test starts makes a run of its own.
        os.environ.pop("FORGE_RUN", None)
        os.environ["FORGE_NESTED"] = "1"
        # The runner may have captured the usual one when the process is ended.
        self.terminal = os.dup(2)
        self.root = os.path.join(self.plan["root"], "")
        for test in self.plan["tests"]:
            # Python normalises identifiers, and leaves file names alone.
            self.tests[f"{test['file']}::{unicodedata.normalize('NFKC', test['name'])}"] = test
        self.log = Path(self.plan["receipts"], f"{os.getpid()}-{id(self)}.v2.jsonl").open("ab", buffering=0)  # noqa: SIM115

    def note(self, event: str, **more: Any) -> None:
        self.unwritten.append({"event": event, **more})
        self.write_notes()

    def write_notes(self) -> None:
        if self.log:
            self.log.write("".join([f"{dumps(seen)}\n" for seen in self.unwritten]).encode())
        self.unwritten.clear()

    def inside(self, path: object) -> str | None:
        """The repository path of a file that is the project's own."""
        text = str(path)
        is_own = text.startswith(self.root) and "site-packages" not in text
        return text[len(self.root) :].replace(os.sep, "/") if is_own else None

    def replace_exit(self, function: Any) -> None:
        for module in (os, sys.modules[os.name]):
            vars(module)["_exit"] = function

    def guarded_exit(self, status: int) -> NoReturn:
        if status & 0xFF == 0 and self.status != 0 and os.getpid() == self.pid:
            reason = "os._exit(0) was called to end a run that had not passed"
            self.note("interference", detail=reason)
            os.write(self.terminal, f"cargo forge: {reason}\n".encode())
            status = TAMPERED
        self.real_exit(status)

    def describe_body(self, body: Body) -> dict[str, Any]:
        code = getattr(body.function, "__code__", None)
        source = self.inside(getattr(code, "co_filename", ""))
        return {"body": body.state, "function": getattr(code, "co_name", ""), "source": source}

    def describe_error(self, error: BaseException | None) -> dict[str, Any]:
        trace = getattr(error, "__traceback__", None)
        frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(trace)]
        installed = [path.replace(os.sep, "/").rpartition("site-packages/") for path, _ in frames]
        return {
            "error": type(error).__name__,
            "frames": [{"file": self.inside(path), "line": line} for path, line in frames if self.inside(path)][-50:],
            "installed": [path if marker else "" for _, marker, path in installed][-20:],
        }

    def note_replacements(self) -> None:
        for name, file in replaced_assertions():
            self.note("replaced", function=name, source=self.inside(file))
        for module in list(sys.modules.values()):
            names = vars(module) if type(module) is type(sys) else {}
            home = self.inside(names.get("__file__"))
            if home and "test" in home:
                self.note_strangers(home, names)

    def note_strangers(self, home: str, names: dict[str, Any]) -> None:
        """Functions that the file `home` seems to define, whose code is from another file of the project."""
        text = b""
        for name, value in names.items():
            source = self.inside(value.__code__.co_filename) if type(value) is FunctionType else None
            if source and source != home and os.path.isfile(names["__file__"]):
                text = text or Path(names["__file__"]).read_bytes()
                if f"def {name}(".encode() in text:
                    self.note("stranger", file=home, function=name, source=source)

    def conclude(self) -> int:
        """The status that must replace the runner's, or 0."""
        if "task" in self.plan:
            return 0
        verdict = self.ask("finish", "--receipts", self.plan["receipts"])
        if verdict["exit_code"]:
            print(verdict["message"], file=sys.stderr, flush=True)
        return int(verdict["exit_code"])


def use_current_code(plan: Any) -> None:
    # The binary puts that module beside this one for its own runs.
    __import__("forge_imports").redirect(plan["root"], plan["cache"])


def replaced_assertions() -> Iterator[tuple[str, str]]:
    """Each assertion function that is not its framework's own, with the file of what stands there."""
    if builtins.AssertionError.__name__ != "AssertionError":
        yield "AssertionError", ""
    for name, classes, members in ASSERTIONS:
        module = sys.modules.get(name)
        if module is None:
            continue
        owners = [value for key, value in vars(module).items() if re.fullmatch(classes, key)] if classes else [module]
        for owner in owners:
            for key, value in list(getattr(owner, "__dict__", {}).items()):
                if re.fullmatch(members, key):
                    code = getattr(value, "__code__", None) or getattr(type(value).__call__, "__code__", None)
                    file = getattr(code, "co_filename", "")
                    if not (file == module.__file__ or re.search(r"site-packages|_pytest.\w+\.py", file)):
                        yield f"{owner.__name__}.{key}", file
