"""Imports from the `neuro` extra."""

from importlib import import_module
from typing import Any

from harness.api import InputError


def neuro(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module.split('.')[0]} ({error}). "
            'In a clone of lm-brain-harness, run: pip install ".[neuro]"'
        ) from error
