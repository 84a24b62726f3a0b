"""The pytest adapter of cargo forge. `cargo forge init` writes this file, and it is sealed.

It asks the binary whether the locks hold, watches the locked tests run, and writes down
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
from collections.abc import Generator
from json import dumps, loads
from pathlib import Path
from traceback import walk_tb
from types import FunctionType
from typing import Any, NoReturn, TypeVar

import pluggy
import pytest

TAMPERED = 3
# Passes that a crash loses count as not run. Anything else is written at once.
PASSES_PER_WRITE = 32
NOT_CHECKED = (
    "cargo forge: locked tests were not checked, because `cargo-forge` is not on PATH. "
    "Install it from its source with `cargo install --path cargo-forge`."
)
# Any other argument may pick a subset, so only these leave every locked test owing a receipt.
PICKS_NOTHING = re.compile(r"-[qvxsl]+|-r\w+|-n\w+|--(quiet|verbose|(tb|color|cov|durations|junit)\S*)")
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
# pluggy 1.3 made wrappers cheaper. Before that, one is sent an outcome in place of the result.
IS_SENT_RESULT = hasattr(pluggy, "Result")
Hook = TypeVar("Hook")


def outermost_wrapper(hook: Hook) -> Hook:
    options: Any = {"wrapper" if IS_SENT_RESULT else "hookwrapper": True}
    pytest.hookimpl(tryfirst=True, **options)(hook)
    return hook


def attach(manager: Any, project: Path, plan: Any = None) -> None:
    """Watch the pytest project in the folder `project`, unless that is being done already."""
    name = f"forge-locks:{project.resolve()}"
    if not manager.has_plugin(name):
        manager.register(Watcher(project.resolve(), plan), name)


def pytest_addhooks(pluginmanager: Any) -> None:
    """Called only under `-p forge_pytest`, when the binary itself started pytest."""
    path = os.environ.pop("FORGE_PYTEST_PLAN", None)
    plan = loads(Path(path).read_bytes()) if path else None
    if plan:
        use_current_code(plan)
    attach(pluginmanager, Path.cwd(), plan)


def use_current_code(plan: Any) -> None:
    # The binary puts that module beside this one for its own runs.
    __import__("forge_imports").redirect(plan["root"], plan["cache"])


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


class Watcher:
    """The plugin. `plan` is what `adapter start` answers, or what the binary passed in its place."""

    def __init__(self, project: Path, plan: Any) -> None:
        self.project, self.plan = project, plan
        self.tag = f"forge:{project}"
        self.conftest = project / "conftest.py"
        self.binary = shutil.which("cargo-forge")
        self.tests: dict[str, Any] = {}
        # By `id(item)`, which is several times quicker than an item's own hash.
        self.watched: dict[int, tuple[pytest.Item, str]] = {}
        self.last_parent: tuple[object, str] = None, ""
        self.visited: set[str] = set()
        self.wanted: set[Path] | None = None
        self.session: pytest.Session | None = None
        self.log: Any = None
        self.unwritten: list[dict[str, Any]] = []
        self.status: int | None = None
        self.has_failure = False
        self.run_folder: str | None = None
        self.real_exit, self.pid = os._exit, os.getpid()

    def ask(self, *arguments: str) -> Any:
        command = [str(self.binary), "adapter", *arguments]
        env = {**os.environ, "FORGE_RUN": self.run_folder} if self.run_folder else None
        try:
            done = subprocess.run(command, cwd=self.project, env=env, capture_output=True, check=False)
        except OSError as error:
            return {"exit_code": 2, "message": f"cargo forge: cannot run {self.binary}: {error}"}
        try:
            answer = loads(done.stdout)
            return {**answer, "exit_code": int(answer["exit_code"]) or done.returncode}
        except (ValueError, KeyError, TypeError):
            said = (done.stdout + done.stderr).decode(errors="replace")
            return {"exit_code": 2, "message": f"cargo forge: {self.binary} gave no verdict.\n{said}"}

    def note(self, saw: str, **more: Any) -> None:
        self.unwritten.append({"saw": saw, **more})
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

    def pytest_configure(self, config: pytest.Config) -> None:
        self.is_worker = hasattr(config, "workerinput")
        if self.is_worker:
            self.plan = getattr(config, "workerinput", {}).get(self.tag)
            if self.plan and "task" in self.plan:
                use_current_code(self.plan)
        elif not self.plan and not config.option.help:
            self.plan = self.start(config)
        if not self.plan:
            return
        self.task = self.plan.get("task")
        self.root = os.path.join(self.plan["root"], "")
        for test in self.plan["tests"]:
            # Python normalises identifiers, and leaves file names alone.
            self.tests[f"{test['file']}::{unicodedata.normalize('NFKC', test['name'])}"] = test
        if "files" in self.plan:
            files = [Path(self.root, file) for file in self.plan["files"]]
            self.wanted = {path for file in files for path in (file, *file.parents)}
        self.log = Path(self.plan["receipts"], f"{os.getpid()}-{id(self)}.jsonl").open("ab", buffering=0)  # noqa: SIM115
        if not self.is_worker:
            self.replace_exit(self.guarded_exit)

    def start(self, config: pytest.Config) -> Any:
        if not self.binary:
            if os.environ.get("CI"):
                pytest.exit(NOT_CHECKED, returncode=2)
            print(NOT_CHECKED, file=sys.stderr)
            return None
        # A pytest that a test starts is a run of its own.
        self.run_folder = os.environ.pop("FORGE_RUN", None)
        plan = self.ask("start", "pytest")
        if plan["exit_code"]:
            print(plan["message"], file=sys.stderr)
            pytest.exit("cargo forge refused the run", returncode=plan["exit_code"])
        words = [*config.invocation_params.args, *os.environ.get("PYTEST_ADDOPTS", "").split()]
        plan["whole"] = config.invocation_params.dir.resolve() == self.project and all(
            PICKS_NOTHING.fullmatch(str(word)) for word in words
        )
        return plan

    def replace_exit(self, function: Any) -> None:
        for module in (os, sys.modules[os.name]):
            vars(module)["_exit"] = function

    def guarded_exit(self, status: int) -> NoReturn:
        if status & 0xFF == 0 and self.status != 0 and os.getpid() == self.pid:
            reason = "os._exit(0) was called to end a run that had not passed"
            self.note("interference", detail=reason)
            print(f"cargo forge: {reason}", file=sys.stderr, flush=True)
            status = TAMPERED
        self.real_exit(status)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[self.tag] = self.plan

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        self.note("trouble", detail=f"a worker crashed in {crashitem}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # --doctest-modules would import it, and clash with the project's other conftests.
        if collection_path == self.conftest:
            return b">>>" not in collection_path.read_bytes() or None
        return self.is_unwanted(collection_path) or None

    def is_unwanted(self, path: Path) -> bool:
        return self.wanted is not None and path not in self.wanted and path.name != "__init__.py"

    @outermost_wrapper
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        # A file that the settings name outright is never offered to pytest_ignore_collect.
        if isinstance(collector, pytest.File) and self.is_unwanted(collector.path):
            vars(collector)["collect"] = list
        report = (yield) if IS_SENT_RESULT else (yield).get_result()
        if self.log:
            self.note_collection(collector, report)
        return report

    def note_collection(self, collector: pytest.Collector, report: Any) -> None:
        file = self.inside(collector.path) or ""
        self.visited.add(file)
        if report.failed:
            self.note("trouble", detail=f"{file} cannot be collected\n{report.longreprtext}")
        elif report.skipped:
            error = getattr(getattr(getattr(report, "call", None), "excinfo", None), "value", None)
            scope = self.identify(collector)
            for key in [key for key in self.tests if key.startswith((f"{scope}::", f"{scope}/"))]:
                self.note("skipped", test=self.tests.pop(key)["id"], **self.describe(report, error))

    def identify(self, node: Any) -> str:
        names = [link.name for link in node.listchain() if isinstance(link, pytest.Class)]
        return "::".join([self.inside(node.path) or str(node.path), *names])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if not self.log:
            return
        if item.parent is not self.last_parent[0]:
            self.last_parent = item.parent, self.identify(item)
        key = f"{self.last_parent[1]}::{getattr(item, 'originalname', item.name)}"
        if self.task == "suite" or (key in self.tests and isinstance(item, pytest.Function)):
            self.watched[id(item)] = item, key
        elif self.task == "collect":
            self.note("unknown", test=key)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.wanted is not None:
            items[:] = [item for item in items if id(item) in self.watched]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not (self.log and self.plan["whole"]):
            return
        for dropped in self.watched.keys() - set(map(id, session.items)):
            self.note("deselected", **self.label(*self.watched[dropped]))
        for key in self.tests.keys() - {key for _, key in self.watched.values()}:
            test = self.tests[key]
            self.note("absent" if test["file"] in self.visited else "unvisited", test=test["id"])

    def label(self, item: pytest.Item, key: str) -> dict[str, str]:
        case = item.name[len(getattr(item, "originalname", item.name)) :]
        return {"test": self.tests[key]["id"] if key in self.tests else key, "case": case}

    @outermost_wrapper
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        if id(item) not in self.watched or self.task == "suite":
            return (yield)
        body = Body(item.obj)
        item.obj, vars(item)[self.tag] = body.watched(), body
        # unittest looks an async test up on the instance.
        members = getattr(item.instance, "__dict__", {}) if hasattr(item, "addSuccess") else {}
        members[item.name] = item.obj
        try:
            return (yield)
        finally:
            members.pop(item.name, None)
            item.obj = body.function

    @outermost_wrapper
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        report = (yield) if IS_SENT_RESULT else (yield).get_result()
        body = vars(item).get(self.tag) if call.when == "call" else vars(item).pop(self.tag, None)
        # A report that comes while the body runs is a subtest's.
        is_news = report.outcome != "passed" or (call.when == "call" and not (body and body.state == "running"))
        if is_news and id(item) in self.watched:
            self.annotate(report, item, call, body)
        return report

    def annotate(self, report: Any, item: pytest.Item, call: Any, body: Body | None) -> None:
        key = self.watched[id(item)][1]
        seen: dict[str, Any] = {"saw": report.outcome, "phase": call.when, **self.label(item, key)}
        error = call.excinfo.value if call.excinfo else None
        if body and call.when == "call":
            code = getattr(body.function, "__code__", None)
            seen.update(body=body.state, function=getattr(code, "co_name", ""))
            seen["source"] = self.inside(getattr(code, "co_filename", ""))
            error = body.error if body.error is not None else error
        if not report.passed:
            seen.update(self.describe(report, error))
        # It travels with the report, since a plugin may run the test in a child process.
        vars(report)[self.tag] = seen
        if report.failed and self.tests.get(key, {}).get("known_failure"):
            report.outcome, report.wasxfail = "skipped", "cargo forge: accepted as a known failure"

    def describe(self, report: Any, error: BaseException | None) -> dict[str, Any]:
        trace = getattr(error, "__traceback__", None)
        frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(trace)]
        last_other = next((path for path, _ in reversed(frames) if "_pytest" not in path), "")
        crash = getattr(report.longrepr, "reprcrash", None)
        text = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        return {
            "detail": crash.message if crash else text,
            "error": type(error).__name__,
            "frames": [(self.inside(path), line) for path, line in frames if self.inside(path)][-50:],
            "by_library": "site-packages" in last_other and "pluggy" not in last_other,
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        seen = vars(report).get(self.tag)
        if seen and str(report.outcome) != "rerun" and not self.is_worker:
            self.has_failure |= report.failed
            self.unwritten.append(seen)
            if seen["saw"] != "passed" or len(self.unwritten) == PASSES_PER_WRITE:
                self.write_notes()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.session = session
        if not self.log or not self.tests:
            return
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
                    self.note("stranger", home=home, function=name, source=source)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if not self.log or self.is_worker:
            return
        session = self.session
        self.status = int(session.exitstatus) if session else 0
        if session and self.status and (session.shouldstop or session.shouldfail or self.status == 2):
            self.note("trouble", detail="the run was cut short")
        if self.has_failure and not self.status:
            self.note("interference", detail="pytest was about to exit 0 although a locked test failed")
        if session:
            self.note("end")
        if not self.task:
            whole = ["--whole"] if session and self.plan["whole"] and self.status in (0, 5) else []
            verdict = self.ask("finish", "pytest", "--receipts", self.plan["receipts"], *whole)
            if verdict["exit_code"]:
                print(verdict["message"], file=sys.stderr)
                self.status = verdict["exit_code"]
        if session:
            session.exitstatus = self.status or session.exitstatus
        # A program that embeds pytest goes on, and may end as it likes.
        if not re.search(r"py\.?test(\.exe|.__main__\.py)?$", sys.argv[0] if sys.argv else ""):
            self.replace_exit(self.real_exit)
            self.log.close()
            self.log = None


def replaced_assertions() -> Generator[tuple[str, str], None, None]:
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
