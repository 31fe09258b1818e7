"""Writes a new plugin package, from the templates in `package`."""

import keyword
import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from string import Template

from harness.base.errors import InputError

_TEMPLATES = Path(__file__).with_name("package")


def write_package(name: str) -> Path:
    """Make the folder `name`. It must not exist yet."""
    module, folder = name.lower().replace("-", "_"), Path(name)
    if not re.fullmatch(r"[A-Za-z]([\w-]{0,38}[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(
            f"{name!r} cannot name a package. Use up to 40 letters, digits, `-` and `_`, from a "
            "letter to a letter or digit, such as `my-lab`. It is written to the current folder."
        )
    if folder.exists():
        raise InputError(f"{folder.absolute()} exists. Choose another name, or move it away.")
    if keyword.iskeyword(module) or find_spec(module):
        raise InputError(f"Python already has something named {module!r}. Choose another name.")
    words = {"name": name, "module": module, "version": version("lm-brain-harness")}
    for template in _TEMPLATES.rglob("*.in"):
        parts = template.relative_to(_TEMPLATES).with_suffix("").parts
        file = folder.joinpath(*(module if part == "module" else part for part in parts))
        file.parent.mkdir(parents=True, exist_ok=True)
        text = Template(template.read_text(encoding="utf-8")).substitute(words)
        file.write_text(text, encoding="utf-8")
    return folder
