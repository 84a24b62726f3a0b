"""The adapter for pytest."""

from __future__ import annotations

import os
import re
import sys
from json import loads
from pathlib import Path
from typing import Any, Generator, TypeVar

import pluggy
import pytest
from forge_recorder import KNOWN_FAILURE, Body, Recorder, use_current_code

# Passes that a crash loses count as not run. Anything else is written at once.
PASSES_PER_WRITE = 32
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
        manager.register(Plugin(project.resolve(), plan), name)


def pytest_addhooks(pluginmanager: Any) -> None:
    """Called only under `-p forge_pytest`, when the binary itself started pytest."""
    path = os.environ.pop("FORGE_PYTHON_PLAN", None)
    plan = loads(Path(path).read_bytes()) if path else None
    if plan:
        use_current_code(plan)
        # Some projects run only as `python -m pytest`. In last place, their folder hides nothing.
        sys.path.append(os.getcwd())
    attach(pluginmanager, Path.cwd(), plan)


class Plugin(Recorder):
    def __init__(self, project: Path, plan: Any) -> None:
        super().__init__("pytest", project, plan)
        self.tag = f"forge:{project}"
        self.conftest = project / "conftest.py"
        # By `id(item)`, which is several times quicker than an item's own hash.
        self.watched: dict[int, tuple[pytest.Item, str]] = {}
        self.last_parent: tuple[object, str] = None, ""
        self.visited: set[str] = set()
        self.wanted: set[Path] | None = None
        self.session: pytest.Session | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        self.is_worker = hasattr(config, "workerinput")
        if self.is_worker:
            self.plan = getattr(config, "workerinput", {}).get(self.tag)
            if self.plan and "task" in self.plan:
                use_current_code(self.plan)
        elif not self.plan and not config.option.help and (refusal := self.check_seals()):
            pytest.exit("cargo forge refused the run", returncode=refusal)
        if not self.plan:
            return
        self.open()
        self.task = self.plan.get("task")
        if "files" in self.plan:
            files = [Path(self.root, file) for file in self.plan["files"]]
            self.wanted = {path for file in files for path in (file, *file.parents)}
        if not self.is_worker:
            words = [*map(str, config.invocation_params.args), *os.environ.get("PYTEST_ADDOPTS", "").split()]
            self.note("start", arguments=words, folder=str(config.invocation_params.dir.resolve()))
            self.replace_exit(self.guarded_exit)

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
            self.note("trouble", file=file, detail=f"{file} cannot be collected\n{report.longreprtext}")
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
            if os.environ.get("FORGE_REVERSED"):
                items.reverse()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self.log:
            return
        dropped = self.watched.keys() - set(map(id, session.items))
        self.unwritten += [{"event": "deselected", **self.label(*self.watched[each])} for each in dropped]
        missing = [self.tests[key] for key in self.tests.keys() - {key for _, key in self.watched.values()}]
        self.unwritten += [{"event": "absent", "test": test["id"]} for test in missing if test["file"] in self.visited]
        self.unwritten += [{"event": "unvisited", "file": file} for file in {t["file"] for t in missing} - self.visited]
        if self.task == "collect":
            for name in sys.modules.keys() & {path.stem for path in self.project.iterdir()}:
                self.note("imported", function=name, source=self.inside(getattr(sys.modules[name], "__file__", "")))
        self.write_notes()

    def label(self, item: pytest.Item, key: str) -> dict[str, str]:
        case = item.name[len(getattr(item, "originalname", item.name)) :]
        return {"test": self.tests[key]["id"] if key in self.tests else key, "case": case}

    @outermost_wrapper
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        if id(item) not in self.watched or self.task == "suite":
            return (yield)
        # unittest looks a test up on the instance, which pytest 7 keeps under another name.
        instance = getattr(item, "_testcase", None) or (item.instance if hasattr(item, "addSuccess") else None)
        members = getattr(instance, "__dict__", {})
        body = Body(item.obj)
        item.obj, vars(item)[self.tag] = body.watched(), body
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
        seen: dict[str, Any] = {"event": report.outcome, **self.label(item, key)}
        error = call.excinfo.value if call.excinfo else None
        if body and call.when == "call":
            seen.update(self.describe_body(body))
            error = body.error if body.error is not None else error
        if not report.passed:
            seen.update(self.describe(report, error))
        # It travels with the report, since a plugin may run the test in a child process.
        vars(report)[self.tag] = seen
        if report.failed and self.tests.get(key, {}).get("known_failure"):
            report.outcome, report.wasxfail = "skipped", KNOWN_FAILURE

    def describe(self, report: Any, error: BaseException | None) -> dict[str, Any]:
        crash = getattr(report.longrepr, "reprcrash", None)
        text = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        return {"detail": crash.message if crash else text, **self.describe_error(error)}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        seen = vars(report).get(self.tag)
        if seen and str(report.outcome) != "rerun" and not self.is_worker:
            self.unwritten.append(seen)
            if seen["event"] != "passed" or len(self.unwritten) == PASSES_PER_WRITE:
                self.write_notes()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.session = session
        if self.log and self.tests:
            self.note_replacements()

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if not self.log or self.is_worker:
            return
        session = self.session
        self.status = int(session.exitstatus) if session else 0
        if session and self.status and (session.shouldstop or session.shouldfail or self.status == 2):
            self.note("trouble", detail="the run was cut short")
        if session:
            self.note("exit", code=self.status)
        self.status = self.conclude() or self.status
        if session:
            session.exitstatus = self.status or session.exitstatus
        # A program that embeds pytest goes on, and may end as it likes.
        if not re.search(r"py\.?test(\.exe|.__main__\.py)?$", sys.argv[0] if sys.argv else ""):
            self.replace_exit(self.real_exit)
            self.log.close()
            self.log = None
