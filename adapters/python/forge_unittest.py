"""The adapter for unittest, and for Django's `manage.py test`, which runs on it."""

from __future__ import annotations

import atexit
import functools
import os
import re
import runpy
import sys
import unittest
from json import loads
from pathlib import Path
from typing import Any, NoReturn

from forge_recorder import KNOWN_FAILURE, Body, Recorder, use_current_code

# unittest leaves the frames of a module with this name in it out of a traceback.
__unittest = True
EVENTS = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach(project: Path, plan: Any = None) -> Any:
    """Watch the tests of the project in the folder `project`, unless that is being done already."""
    watchers = vars(unittest).setdefault("forge_watchers", {})
    if project.resolve() not in watchers:
        watchers[project.resolve()] = watcher = Watcher("unittest", project.resolve(), plan)
        watcher.start()
    return watchers[project.resolve()]


class Watcher(Recorder):
    def start(self) -> None:
        if not self.plan and (refusal := self.check_seals()):
            # Discovery would take an exception for one failing test, and go on.
            sys.stderr.flush()
            self.real_exit(refusal)
        if not self.plan:
            return
        self.open()
        if "_pytest.main" in sys.modules and "task" not in self.plan:
            # pytest runs these tests in its own way, so there is nothing to watch.
            self.note("start", program="pytest")
            self.conclude()
            return
        self.task = self.plan.get("task")
        self.keys: dict[tuple[type, str], list[str]] = {}
        self.bodies: dict[int, Body] = {}
        self.begun: set[str] = set()
        self.result: Any = None
        self.note("start", program=sys.argv[0], arguments=sys.argv[1:])
        self.replace_exit(self.guarded_exit)
        self.wrap(unittest.TestSuite, "run", self.run_suite)
        self.wrap(sys, "exit", self.exit)
        atexit.register(self.finish)

    def wrap(self, owner: Any, name: str, wrapper: Any) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))

    def exit(self, original: Any, status: Any = None) -> None:
        if not self.bodies:
            self.status = status if isinstance(status, int) else int(status is not None)
        original(status)

    def run_suite(self, original: Any, suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        # A test may run a suite of its own.
        if not self.bodies and not vars(result).get(f"forge:{self.project}"):
            vars(result)[f"forge:{self.project}"], self.result = True, result
            self.find_tests()
            self.note_collection(suite)
            for name in EVENTS:
                self.wrap(result, name, functools.partial(self.report, name))
            self.wrap(result, "startTest", self.start_test)
            self.wrap(result, "stopTest", self.stop_test)
        if self.task == "verify" and not self.bodies:
            suite._tests[:] = [test for test in suite if self.is_wanted(test)]
            if os.environ.get("FORGE_REVERSED"):
                suite._tests.reverse()
        return original(suite, result, *args, **kwargs)

    def find_tests(self) -> None:
        """Look the locked tests up in those of their files that are loaded, perhaps under several names."""
        modules: dict[str | None, list[Any]] = {}
        for module in [it for it in list(sys.modules.values()) if type(it) is type(sys)]:
            modules.setdefault(self.inside(vars(module).get("__file__")), []).append(module)
        for key, test in self.tests.items():
            if test["file"] in modules and test["file"] not in self.begun:
                name, _, method = key[len(test["file"]) + 2 :].partition("::")
                found = [getattr(module, name, None) for module in modules[test["file"]]]
                owners = {owner for owner in found if isinstance(owner, type) and hasattr(owner, method)}
                for owner in owners:
                    self.keys.setdefault((owner, method), []).append(key)
                if not owners:
                    self.note("absent", test=test["id"])
        for file in {test["file"] for test in self.tests.values()} & modules.keys() - self.begun:
            self.begun.add(file)
            self.note("begin", file=file)

    def note_collection(self, suite: Any) -> None:
        # A worker has only a share of the tests.
        if os.getpid() == self.pid:
            present = {key for test in flattened(suite) for key in self.keys_of(test)}
            for key in {key for keys in self.keys.values() for key in keys} - present:
                self.unwritten.append({"event": "deselected", "test": self.tests[key]["id"]})
        self.note("collected")

    def keys_of(self, test: Any) -> list[str]:
        name = getattr(test, "_testMethodName", "")
        keys = self.keys.get((type(test), name), [])
        if keys or self.task not in ("suite", "collect"):
            return keys
        file = self.inside(getattr(sys.modules.get(type(test).__module__), "__file__", None))
        return [f"{file}::{type(test).__name__}::{name}" if file else test.id()]

    def is_wanted(self, test: Any) -> bool:
        return isinstance(test, unittest.TestSuite) or stands_for_a_module(test) or bool(self.keys_of(test))

    def name_unknown(self, suite: Any) -> NoReturn:
        self.find_tests()
        for test in flattened(suite):
            if type(test).__name__ == "_FailedTest":
                self.note("trouble", file=test._testMethodName, detail=str(test._exception))
            elif not stands_for_a_module(test) and self.keys_of(test)[0] not in self.tests:
                self.note("unknown", test=self.keys_of(test)[0])
        sys.exit(0)

    def start_test(self, original: Any, test: Any) -> None:
        name = getattr(test, "_testMethodName", "")
        self.bodies[id(test)] = body = Body(getattr(test, name, None))
        if (type(test), name) in self.keys:
            vars(test)[name] = body.watched()
        original(test)

    def stop_test(self, original: Any, test: Any) -> None:
        self.bodies.pop(id(test), None)
        if (type(test), getattr(test, "_testMethodName", "")) in self.keys:
            vars(test).pop(test._testMethodName, None)
        original(test)

    def report(self, name: str, original: Any, test: Any, *more: Any) -> None:
        error = more[-1][1] if more and isinstance(more[-1], tuple) else sys.exc_info()[1]
        if name == "addSubTest" and more[-1] is None:
            original(test, *more)
            return
        case = getattr(test, "test_case", test)
        seen = self.describe_body(self.bodies[id(case)]) if id(case) in self.bodies else {}
        if name != "addSuccess":
            detail = str(more[-1]) if name == "addSkip" else f"{type(error).__name__}: {error}" if error else name
            seen.update(self.describe_error(error), detail=detail)
        keys = (
            self.keys_of(case) if id(case) in self.bodies and not stands_for_a_module(case) else self.keys_below(case)
        )
        if stands_for_a_module(case) and name != "addSkip":
            self.note("trouble", file=case._testMethodName, detail=f"a test file does not load\n{seen['detail']}")
            keys = []
        for key in keys:
            self.note(EVENTS[name], test=self.tests[key]["id"] if key in self.tests else key, **seen)
        if EVENTS[name] == "failed" and keys and all(self.tests.get(key, {}).get("known_failure") for key in keys):
            type(self.result).addSkip(self.result, case, KNOWN_FAILURE)
        else:
            original(test, *more)

    def keys_below(self, holder: Any) -> list[str]:
        """The tests of the class or module whose loading, set-up or tear-down `holder` reports on."""
        name = getattr(holder, "_testMethodName", None) or re.sub(r".*\(|\)", "", holder.id())
        if self.task == "suite":
            return [name]
        return [key for key in self.tests if f".{name}." in "." + re.sub(r"/|(\.py)?::", ".", key)]

    def finish(self) -> None:
        if os.getpid() != self.pid:
            return
        self.note_replacements()
        if self.status is None:
            # Django returns from a run that passed, and anything else that ends here has raised.
            self.status = int(hasattr(sys, "last_value") or not (self.result is None or self.result.wasSuccessful()))
        self.note("exit", code=int(self.status))
        if verdict := self.conclude():
            sys.stdout.flush()
            self.real_exit(verdict)


def flattened(suite: Any) -> list[Any]:
    return [test for inner in suite for test in flattened(inner)] if isinstance(suite, unittest.TestSuite) else [suite]


def stands_for_a_module(test: Any) -> bool:
    """Whether the loader made `test` to say that a module failed, or skipped itself."""
    return type(test).__module__ == "unittest.loader"


def load(name: str) -> unittest.TestSuite:
    """The tests of one module. As in discovery, a module that does not load becomes a test that says so."""
    private: Any = unittest.loader
    try:
        __import__(name)
    except unittest.SkipTest as skip:
        return unittest.TestSuite([private._make_skipped_test(name, skip, unittest.TestSuite)])
    except Exception:
        return unittest.TestSuite([private._make_failed_import_test(name, unittest.TestSuite)[0]])
    return unittest.defaultTestLoader.loadTestsFromModule(sys.modules[name], pattern="test*.py")


def main() -> None:
    """Run the modules of the plan. The binary calls this for its own runs."""
    plan = loads(Path(os.environ.pop("FORGE_PYTHON_PLAN")).read_bytes())
    use_current_code(plan)
    sys.path[:] = [*plan["path"], *sys.path[1:], *plan["last_path"]]
    watcher = attach(Path.cwd(), plan)
    if plan["django"]:
        if plan["task"] == "collect":
            # That is before it sets up any database.
            runner = __import__("django.test.runner").test.runner.DiscoverRunner
            watcher.wrap(runner, "build_suite", lambda build, *args, **more: watcher.name_unknown(build(*args, **more)))
        sys.argv[:] = ["manage.py", "test", "--noinput", *plan["modules"], *sys.argv[1:]]
        runpy.run_path("manage.py", run_name="__main__")
    else:
        suite = unittest.TestSuite([load(name) for name in plan["modules"]])
        if plan["task"] == "collect":
            watcher.name_unknown(suite)
        vars(sys.modules["__main__"])["load_tests"] = lambda *_: suite
        unittest.main()
