"""Makes Python import the code of a working copy wherever it would import that of the original tree.

Every interpreter that starts in the copy loads this, so it imports little. The file `paths` beside it holds the
original tree, the copy, a folder of added packages, and then each of the project's top-level modules with its folder.
"""

# pathlib would slow every start.
# ruff: noqa: PTH

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "paths"), encoding="utf-8") as listing:
    ORIGIN, COPY, ADDED, *FIELDS = listing.read().split("\0")
OWN_MODULES = {FIELDS[at]: FIELDS[at + 1] for at in range(0, len(FIELDS), 2)}


def is_below(folder: str, path: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def moved(path: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else path
    # The interpreter itself may be kept in the tree.
    is_python = is_below(ORIGIN, sys.base_prefix) and is_below(sys.base_prefix, real)
    is_original = is_below(ORIGIN, real) and not (is_below(COPY, real) or is_installed(real) or is_python)
    return COPY + real[len(ORIGIN) :] if is_original else path


def located(name: str, file: str, folders: list[str] | None) -> ModuleSpec | None:
    from importlib.util import spec_from_file_location

    return spec_from_file_location(name, file, submodule_search_locations=folders)


class Editable:
    """Stands in for the finder of an editable install, which has the original's paths written into it."""

    def __init__(self, finder: Any) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, path, target)
        if spec is None or not spec.origin or moved(spec.origin) == spec.origin:
            return spec
        folders = spec.submodule_search_locations
        file = moved(spec.origin)
        return located(name, file, folders and [moved(dir) for dir in folders]) if os.path.exists(file) else None


class Installed:
    """Prefers the copy's module to one that was installed from the project. What only a build makes stays in reach."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        theirs = PathFinder.find_spec(name) if name in OWN_MODULES else None
        if theirs is None or not theirs.origin or not is_installed(theirs.origin):
            return None
        ours = PathFinder.find_spec(name, [OWN_MODULES[name]])
        if ours is not None and ours.submodule_search_locations is not None:
            ours.submodule_search_locations.extend(theirs.submodule_search_locations or [])
        return ours


def redirect() -> None:
    sys.path[:] = [moved(entry) for entry in sys.path if entry != HERE]
    if os.path.isdir(ADDED):
        first = next((at for at, entry in enumerate(sys.path) if is_installed(entry)), len(sys.path))
        sys.path.insert(first, ADDED)
    finders: Any = sys.meta_path
    finders[:] = [Editable(finder) if "editable" in finder.__module__ else finder for finder in finders]
    finders.insert(finders.index(PathFinder), Installed)
    # setuptools keeps the folders of namespace packages apart from its finder.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(moved, folders)


def load_the_next() -> None:
    """This module hides the environment's own of the same name."""
    spec = PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        module = type(sys)("sitecustomize")
        module.__file__ = spec.origin
        spec.loader.exec_module(module)


redirect()
load_the_next()
