"""Digests of the code that a user is still editing: plugin files and editable packages."""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.base.digests import digest
from harness.options.registry import LOCAL_PREFIX

_OURS = ("harness", "harness_plugins")  # Frozen numbers guard their versions, however installed.


@lru_cache(maxsize=1024)
def source_digest(cls: type) -> str | None:
    """Covers the files of a class and its bases, and what they import from their own packages.

    `None` for a class that is built in or installed, which its `version` stands for.
    """
    pending = [
        (Path(file), base.__module__)
        for base in cls.__mro__
        if (file := getattr(sys.modules.get(base.__module__), "__file__", None))
        and not _is_released(Path(file), base.__module__)
    ]
    code: dict[Path, str] = {}
    while pending:
        file, module = pending.pop()
        if file not in code and file.suffix == ".py" and file.is_file():
            code[file], imports = _parse(file.read_bytes())
            pending.extend(_imported_files(file, module, imports))
    return digest(sorted(code.values())) if code else None


@lru_cache(maxsize=1024)
def _is_released(file: Path, module: str) -> bool:
    """An installer lists the files that it copied in a RECORD. An editable install copies none."""
    if module.split(".")[0] in (*_OURS, "pydantic", "abc", "typing"):
        return True
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    entry = f"\n{file.relative_to(root).as_posix()},".encode()
    return any(entry in b"\n" + each.read_bytes() for each in root.glob("*.dist-info/RECORD"))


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
        if package and parts[:1] == package[:1]:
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
