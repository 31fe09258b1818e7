"""Content digests of values, files and source code, from which cache keys are made."""

import ast
import dataclasses
import hashlib
import json
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from harness.errors import InputError
from harness.locations import cache_dir, write_text
from harness.registry import LOCAL_PREFIX

_CORE = Path(__file__).parent


def digest(*values: Any) -> str:
    """SHA-256 of plain data, arrays, dataclasses, files (by content) and `fingerprint()`s."""
    return hashlib.sha256(json.dumps(values, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        content = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return [value.dtype.str, value.shape, content]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        if not value.is_dir():
            return file_digest(value)
        return {f.relative_to(value).as_posix(): f for f in value.rglob("*") if f.is_file()}
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be in a cache key: give it a fingerprint()")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """A file's hash. Large files are read again only after the file system sees a change."""
    try:
        stat = path.stat()
        # A file changed in the last moments could change again without a new timestamp.
        remember = stat.st_size > 2**24 and time.time() - stat.st_ctime > 2
        state = [str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        memo = cache_dir() / "hashes" / digest(algorithm, state)
        if remember and memo.is_file():
            known = memo.read_text()
            if len(known) == 2 * hashlib.new(algorithm).digest_size:
                return known
        with path.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if remember:
        with suppress(OSError):
            write_text(memo, found)
    return found


def core_digest(*modules: str) -> str:
    """The code of these core modules, named as `solvers/ridge`."""
    return digest([_parse((_CORE / f"{module}.py").read_bytes())[0] for module in modules])


@lru_cache(maxsize=1024)
def source_digest(cls: type) -> str:
    """The code of a plugin: its file, and what that imports from its package or the solvers."""
    pending = [
        (Path(file), base.__module__)
        for base in cls.__mro__
        if base.__module__.split(".")[0] not in ("harness", "pydantic", "abc", "typing")
        and (file := getattr(sys.modules.get(base.__module__), "__file__", None))
    ]
    code: dict[Path, str] = {}
    while pending:
        file, module = pending.pop()
        if file not in code and file.suffix == ".py" and file.is_file():
            code[file], imports = _parse(file.read_bytes())
            pending.extend(_imported_files(file, module, imports))
    return digest(sorted(code.values()))


_Import = tuple[int, str, str]  # leading dots, module, name taken from it


@lru_cache(maxsize=1024)
def _parse(source: bytes) -> tuple[str, tuple[_Import, ...]]:
    """A digest of code that is blind to comments, docstrings and layout, and the code's imports."""
    tree = ast.parse(source)
    imports: list[_Import] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
        elif isinstance(node, ast.Import):
            imports += [(0, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, node.module or "", alias.name) for alias in node.names]
    return digest(_syntax(tree)), tuple(imports)


def _syntax(node: Any) -> Any:
    """A syntax tree as data that is the same in every version of Python, as `ast.unparse` and
    `ast.dump` are not: later ones quote f-strings otherwise, and add empty fields and parts."""
    if isinstance(node, list):
        return [_syntax(part) for part in node]
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.JoinedStr):
        node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    fields = {name: _syntax(x) for name, x in ast.iter_fields(node) if x not in (None, [])}
    return [type(node).__name__, fields]


def _imported_files(
    file: Path, module: str, imports: tuple[_Import, ...]
) -> Iterator[tuple[Path, str]]:
    package = module.split(".")[: None if file.stem == "__init__" else -1]
    for level, source, name in imports:
        parts = (package[: len(package) - level + 1] if level else []) + source.split(".")
        parts = [part for part in parts if part]
        if parts[:2] == ["harness", "solvers"]:
            root = _CORE
        elif package and parts[:1] == package[:1]:
            root = file.parents[len(package) - 1]
        else:
            neighbour = file.with_name(f"{source}.py")
            if module.startswith(LOCAL_PREFIX) and neighbour.is_file():
                yield neighbour, LOCAL_PREFIX
            continue
        for dotted in ([*parts, name] if name else parts, parts):
            stem = root.joinpath(*dotted[1:])
            if found := [f for f in (stem / "__init__.py", stem.with_suffix(".py")) if f.is_file()]:
                yield found[0], ".".join(dotted)
                break
