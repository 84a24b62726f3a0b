"""Makes a run that the binary starts import the code that is in the tree now.

Python and pytest trust a `.pyc` file whose source has the same size and second of change.
Here the project's bytecode is kept outside the tree instead, by the hash of its source.
"""

from __future__ import annotations

import hashlib
import os
import sys
from importlib.machinery import SourceFileLoader
from marshal import dumps, loads
from pathlib import Path
from types import CodeType
from typing import Any


def redirect(root: str, cache: str) -> None:
    def is_below(folder: str, path: str) -> bool:
        in_python = path.startswith(sys.base_prefix + os.sep) and not folder.startswith(sys.base_prefix)
        return (path + os.sep).startswith(folder + os.sep) and "site-packages" not in path and not in_python

    def slot(path: str, source: bytes) -> Path:
        key = f"{sys.version}\0{sys.flags.optimize}\0{path}\0".encode(errors="replace")
        return Path(cache, hashlib.sha256(key + source).hexdigest()[:32])

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not is_below(root, str(loader.path)):
            return stock_code(loader, name)
        source = loader.get_data(loader.path)
        stored = f"{slot(str(loader.path), source)}.code"
        try:
            code: CodeType = loads(loader.get_data(stored))
        except (OSError, EOFError, ValueError):
            code = loader.source_to_code(source, loader.path)
            loader.set_data(stored, dumps(code))
        return code

    def get_cache_dir(path: Path) -> Any:
        return slot(str(path), path.read_bytes()) if is_below(root, str(path)) else stock_folder(path)

    stock_code = SourceFileLoader.get_code
    loader_class: Any = SourceFileLoader
    loader_class.get_code = get_code
    if rewrite := sys.modules.get("_pytest.assertion.rewrite"):
        stock_folder = rewrite.get_cache_dir
        vars(rewrite)["get_cache_dir"] = get_cache_dir
