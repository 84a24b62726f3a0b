"""Runs the built-in Breaker's programs. It answers each line of JSON with one, and the binary judges what it saw."""

from __future__ import annotations

import builtins
import collections
import enum
import importlib
import inspect
import json
import linecache
import os
import pathlib
import re
import signal
import sys
import time
import types
import typing
import warnings
from typing import Any, NoReturn

Json = typing.Dict[str, Any]

CONFIG: Json = json.loads(pathlib.Path(sys.argv[1]).read_bytes())
ROOT: str = CONFIG["root"] + os.sep
TICK = 0.01
EFFECTS = re.compile(
    r"os\.(?!listdir|scandir|walk|putenv|unsetenv)|subprocess|socket\.(?!__new__|gethostname)|shutil|tempfile|webbrowser|sqlite3|"
    r"pty|signal|syslog|builtins\.(input|breakpoint)|ctypes\.(call|cdata|string|wstring)|resource|fcntl|winreg"
)
OPERATORS = {"__str__", "__len__", "__iter__", "__getitem__", "__setitem__", "__delitem__", "__call__"}
PLAIN: dict[Any, str] = {str: "text", bytes: "bytes", int: "int", float: "float", bool: "bool", type(None): "none"}


class Stop(BaseException):
    """Ends a program. `except Exception` does not catch it."""


class State:
    trace: typing.ClassVar[list[int]] = []
    seen: typing.ClassVar[set[int]] = set()
    classes: typing.ClassVar[set[type]] = set()
    readable: tuple[str, ...] = ()
    stopped = ""
    fuel = float("inf")
    ticks_left = float("inf")
    dropped = 0
    processor_time = 0.0


def stop(reason: str) -> NoReturn:
    State.stopped = State.stopped or reason
    # Modules often look around as they load, and do without what they are denied.
    if reason == "effect" and not State.readable:
        raise PermissionError("refused by cargo forge")
    raise Stop


def audit(event: str, args: tuple[Any, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir"):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        # Imports and a library's own data are read by whole paths.
        if writes or not str(args[0]).startswith(State.readable or ""):
            stop("effect")
    elif EFFECTS.match(event):
        stop("effect")


def tick(*_: Any) -> None:
    State.ticks_left -= 1
    if len(State.trace) > 4_000_000:
        State.dropped += len(State.trace)
        State.trace.clear()
    if State.dropped + len(State.trace) > State.fuel:
        stop("hang")
    if State.ticks_left < 0:
        stop("stuck")


def watch(*_: Any) -> None:
    """A call that uses no processor time is waiting for something."""
    before, State.processor_time = State.processor_time, time.process_time()
    if State.processor_time - before < 0.001 and State.ticks_left != float("inf"):
        stop("effect")


def guarded(action: typing.Callable[[], Any], fuel: float, seconds: float) -> tuple[Any, BaseException | None]:
    State.trace.clear()
    State.stopped, State.dropped, State.processor_time = "", 0, 0.0
    try:
        try:
            State.fuel, State.ticks_left = fuel, seconds / TICK
            return action(), None
        finally:
            State.fuel = State.ticks_left = float("inf")
    except BaseException as error:
        State.fuel = State.ticks_left = float("inf")
        return None, error


def is_own(file: str | None) -> bool:
    return bool(file and file.startswith(ROOT) and "site-packages" not in file)


def is_own_class(owner: Any) -> bool:
    return inspect.isclass(owner) and is_own(getattr(sys.modules.get(owner.__module__), "__file__", None))


def key_of(owner: type) -> str:
    return f"{owner.__module__}.{owner.__qualname__}"


class Reader:
    """Finds what can be called, and the types that it declares."""

    def __init__(self) -> None:
        self.paths: dict[int, tuple[str, str]] = {}

    def describe(self) -> Json:
        found: list[tuple[Any, str, str, bool]] = []
        problems = []
        for name in CONFIG["modules"]:
            module = load(name)
            if isinstance(module, str):
                problems.append(f"`{name}` was not imported: {module}")
                continue
            listed = vars(module).get("__all__")
            for member in listed or [it for it in vars(module) if not it.startswith("_")]:
                value = vars(module).get(member)
                home = getattr(value, "__module__", "") if callable(value) else ""
                is_offered = listed or home == name or hasattr(module, "__path__")
                if home and is_offered and id(value) not in self.paths:
                    self.paths[id(value)] = (name, member)
                    found.append((value, name, member, bool(listed) or "." not in name))
        functions = [it for export in found for it in self.of_export(*export)]
        return {"functions": functions, "problems": problems}

    def of_export(self, value: Any, module: str, name: str, is_exported: bool) -> list[Json]:
        common = {"module": module, "is_exported": is_exported}
        if not inspect.isclass(value):
            return self.signature(value, 0, path=name, **common)
        if not is_own_class(value) or issubclass(value, (BaseException, enum.Enum)) or inspect.isabstract(value):
            return []
        found = self.signature(value, 0, path=name, **common)
        for member, method in members(value).items():
            if isinstance(method, (classmethod, staticmethod)) and not member.startswith("_"):
                found += self.signature(getattr(value, member), 0, path=f"{name}.{member}", **common)
        return found

    def of_instance(self, value: Any) -> list[Json]:
        found: list[Json] = []
        for name, member in members(type(value)).items():
            if isinstance(member, property) and not name.startswith("_"):
                found += self.signature(member.fget, 1, path=name, kind="getter")
                found += self.signature(member.fset, 1, path=name, kind="setter")
            elif inspect.isfunction(member) and (name in OPERATORS or not name.startswith("_")):
                found += self.signature(member, 1, path=name, kind="method")
        for name, field in getattr(value, "__dict__", {}).items():
            if type(field) in (bool, int, str) and name.isidentifier() and not name.startswith("_"):
                found.append({"path": name, "kind": "setter", "params": [{"name": name, "default": type_of(field)}]})
        return found

    def signature(self, function: Any, receivers: int, **more: Any) -> list[Json]:
        try:
            body = function.__init__ if inspect.isclass(function) else inspect.unwrap(function)
            code = getattr(body, "__code__", None)
            file = code.co_filename if code else None
            is_async = inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body)
            if is_async or not (is_own(file) or inspect.isclass(function)):
                return []
            params = list(inspect.signature(function).parameters.values())[receivers:]
            names = getattr(body, "__globals__", {})
            place = [file, code.co_firstlineno] if code and is_own(file) else None
            doc = inspect.getdoc(function) if function.__doc__ or not inspect.isclass(function) else None
            return [{"params": [self.param(it, names) for it in params], "place": place, "doc": doc or "", **more}]
        except Exception:
            return []

    def param(self, param: inspect.Parameter, names: Json) -> Json:
        is_optional = param.default is not param.empty
        return {
            "name": param.name,
            "kind": {"VAR_POSITIONAL": "rest", "VAR_KEYWORD": "keywords"}.get(param.kind.name)
            or ("keyword" if param.kind == param.KEYWORD_ONLY or is_optional else "positional"),
            "is_optional": is_optional,
            "is_left_out": is_optional and param.kind == param.POSITIONAL_ONLY,
            "declared": None if param.annotation is param.empty else self.declared(param.annotation, names, 4),
            "default": type_of(param.default) if type(param.default) in (str, bytes, int, float, bool) else None,
        }

    def declared(self, hint: Any, names: Json, depth: int) -> Any:
        """`hint` in the binary's notation."""
        hint = getattr(hint, "__forward_arg__", hint)
        if isinstance(hint, str) and depth:
            return self.declared_in_text(hint, names, depth)
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Literal:
            return {"union": [{"literal": it} for it in args if type(it) in (str, int, bool)]}
        inner = [self.declared(it, names, depth - 1) for it in args if it is not ... and depth] or ["any"]
        if origin is typing.Union or origin is getattr(types, "UnionType", typing.Union):
            return {"union": inner}
        if origin is getattr(typing, "Annotated", ...):
            return inner[0]
        if origin is None or origin is typing.Any or origin is object or isinstance(origin, typing.TypeVar):
            bound = getattr(origin, "__bound__", None)
            return "none" if origin is None else self.declared(bound, names, depth - 1) if bound and depth else "any"
        if not inspect.isclass(origin):
            return "unknown"
        if origin in PLAIN:
            return PLAIN[origin]
        if issubclass(origin, enum.Enum) and id(origin) in self.paths:
            module, name = self.paths[id(origin)]
            return {"union": [{"constant": [module, f"{name}.{member}"]} for member in origin.__members__]}
        if is_own_class(origin):
            return {"object": key_of(origin)}
        if origin is tuple and args and ... not in args:
            return {"tuple": inner}
        if issubclass(list, origin):
            return {"list": inner[0]}
        return {"map": [inner[0], inner[-1]]} if issubclass(dict, origin) else "unknown"

    def declared_in_text(self, text: str, names: Json, depth: int) -> Any:
        # Names that are imported only for type checkers are mostly those of `typing`.
        try:
            return self.declared(eval(text, {**vars(typing), **names}), names, depth - 1)
        except Exception:
            choices = text.split("|")
            is_flat = len(choices) > 1 and all(it.count("[") == it.count("]") for it in choices)
            return {"union": [self.declared(it.strip(), names, depth) for it in choices]} if is_flat else "unknown"


def members(owner: type) -> Json:
    return {name: it for base in reversed(owner.__mro__) if is_own_class(base) for name, it in vars(base).items()}


def type_of(value: Any) -> str:
    return PLAIN[type(value)]


READER = Reader()
NAMES: Json = {"itertools": __import__("itertools")}


def load(name: str) -> Any:
    """The module, or why there is none."""
    module, error = guarded(lambda: importlib.import_module(name), float("inf"), 20)
    if error:
        return "it touches files, processes or the network" if State.stopped == "effect" else repr(error)[:200]
    NAMES[name.split(".")[0]] = sys.modules[name.split(".")[0]]
    return module


def run(program: str, request: Json) -> Json:
    names, start = dict(NAMES), time.monotonic()
    _, error = guarded(lambda: exec(program, names), request["fuel"], request["seconds"])
    work = State.dropped + len(State.trace)
    reply: Json = {"work": work, "milliseconds": int((time.monotonic() - start) * 1000)}
    if State.stopped or work > request["fuel"]:
        counts = collections.Counter(State.trace[: request["fuel"]])
        reply.update(end=State.stopped or "hang", hot=counts.most_common(64))
    elif error:
        reply.update(describe_error(error))
    else:
        describe_result(names.get("_"), request, reply)
    if "end" in reply:
        reply["at"] = names.get("_at")
    if request["learn"] and reply.get("end", "refused") == "refused":
        features = {block * 4 + (count > 1) + (count > 3) for block, count in collections.Counter(State.trace).items()}
        if not features <= State.seen:
            reply["new"] = list(features - State.seen)
            State.seen.update(features)
    return reply


def describe_error(error: BaseException) -> Json:
    frames, trace = [], error.__traceback__
    while trace:
        frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno or 0))
        trace = trace.tb_next
    kinds = [kind.__name__ for kind in type(error).__mro__]
    is_raised = re.search(r"\braise\b", linecache.getline(*frames[-1])) and not isinstance(error, RecursionError)
    own = [frame for frame in frames[:-60:-1] if is_own(frame[0])]
    if is_raised or not own or isinstance(error, ImportError) or not isinstance(error, Exception):
        return {"end": "refused", "class": kinds[0]}
    message = guarded(lambda: str(error)[:200], 10_000, 1)[0] or ""
    is_foreign = own[0] != frames[-1]
    return {"end": "threw", "class": kinds[0], "message": message, "frames": own, "is_foreign": is_foreign}


def describe_result(value: Any, request: Json, reply: Json) -> None:
    if request["tell"] and type(value) is str:
        reply["said"] = value[:2048]
    if request["probe"]:
        owner = type(value)
        reply["gave"] = {
            "is_nothing": value is None,
            "is_lazy": isinstance(value, typing.Iterator) and not is_own_class(owner),
        }
        if is_own_class(owner) and not isinstance(value, (enum.Enum, BaseException)):
            reply["gave"]["classes"] = [key_of(base) for base in owner.__mro__ if is_own_class(base)]
            reply["gave"]["methods"] = [] if owner in State.classes else READER.of_instance(value)
            State.classes.add(owner)


def run_some(request: Json) -> list[Json]:
    """Answers after a tenth of a second, so that a long silence is one program's doing."""
    end, replies = time.monotonic() + 0.1, []
    for program in request["programs"]:
        replies.append(run(program, request))
        if time.monotonic() > end:
            break
    return replies


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    sys.path[:1] = CONFIG["path"]
    # A test's stack holds the runner too, so what overflows here overflows there.
    sys.setrecursionlimit(1500)
    warnings.simplefilter("ignore")
    vars(builtins)["_forge"] = State.trace.append
    vars(time)["sleep"] = lambda _: stop("effect")
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGVTALRM, tick)
        signal.setitimer(signal.ITIMER_VIRTUAL, TICK, TICK)
        signal.signal(signal.SIGALRM, watch)
        signal.setitimer(signal.ITIMER_REAL, 0.3, 0.3)
    sys.addaudithook(audit)
    for name in CONFIG["modules"]:
        load(name)
    State.readable = (ROOT, sys.prefix, sys.base_prefix, "<", "/usr/share/zoneinfo", *filter(None, sys.path))
    reply: Any = {}
    while True:
        text = json.dumps(reply, ensure_ascii=False, default=str)
        replies.write(b"\nforge:" + text.encode(errors="replace") + b"\n")
        replies.flush()
        line = requests.readline()
        if not line:
            os._exit(0)
        request = json.loads(line)
        reply = READER.describe() if "describe" in request else run_some(request)


main()
