"""Reads a test suite in SyntaxGym's JSON format."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harness.api import InputError, listing

from .formulas import Formula
from .suites import Sentence, Suite

MAX_PREDICTIONS = 100
MAX_TERMS = 1000
T = TypeVar("T")


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Meta(_Part):
    name: str = ""
    metric: Literal["sum"] = "sum"
    phenomenon: str = ""


class _Prediction(_Part):
    type: Literal["formula"] = "formula"
    formula: str

    @model_validator(mode="before")
    @classmethod
    def _formula_alone(cls, data: Any) -> Any:
        return {"formula": data} if isinstance(data, str) else data


class _Region(_Part):
    region_number: int
    content: str


class _Condition(_Part):
    condition_name: str
    regions: list[_Region]


class _Item(_Part):
    item_number: int
    conditions: list[_Condition]


class _File(_Part):
    meta: _Meta = Field(default_factory=_Meta)
    predictions: list[_Prediction] = Field(min_length=1, max_length=MAX_PREDICTIONS)
    items: list[_Item] = Field(min_length=1)


def read_suite(path: Path, data: Any) -> Suite:
    """`data` is the file's parsed JSON."""
    file, formulas = _validated(path, data), []
    for number, prediction in enumerate(file.predictions, start=1):
        try:
            formulas.append(Formula.parse(prediction.formula))
        except InputError as error:
            raise InputError(f"{path}, the formula of prediction {number}: {error}") from None
    if (count := len({term for formula in formulas for term in formula.terms})) > MAX_TERMS:
        raise InputError(f"{path}: its formulas name {count:,} regions. The most is {MAX_TERMS:,}.")
    items = _by_key(((item.item_number, item) for item in file.items), str(path), "item")
    read = {str(n): _item(item, formulas, f"{path}, item {n}") for n, item in items.items()}
    name = file.meta.name.strip() or path.stem
    return Suite(name, file.meta.phenomenon.strip(), path, formulas, read)


def _validated(path: Path, data: Any) -> _File:
    try:
        return _File.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        steps = (f"entry {key + 1}" if isinstance(key, int) else repr(key) for key in fault["loc"])
        reasons = {"missing": "It is missing", "model_type": "It should be an object, in braces"}
        raise InputError(
            f"{path}, at {' > '.join(steps)}: {reasons.get(fault['type'], fault['msg'])}. "
            "docs/input-files.md shows the format."
        ) from None


def _item(item: _Item, formulas: Sequence[Formula], place: str) -> dict[str, Sentence]:
    named = ((each.condition_name.strip(), each) for each in item.conditions)
    sentences: dict[str, Sentence] = {}
    for name, condition in _by_key(named, place, "condition").items():
        own = f"{place}, condition {name!r}"
        regions = _by_key(((r.region_number, r.content) for r in condition.regions), own, "region")
        if not "".join(regions.values()).strip():
            raise InputError(f"{own}: every region is empty. Give it a sentence.")
        sentences[name] = dict(sorted(regions.items()))
    for number, formula in enumerate(formulas, start=1):
        for name, region in formula.terms:
            if name not in sentences:
                raise InputError(
                    f"{place}: there is no condition {name!r}, which prediction {number} needs. "
                    f"Add it, or correct its name. The item has {listing(sentences) or 'none'}."
                )
            if region is not None and region not in sentences[name]:
                raise InputError(
                    f"{place}, condition {name!r}: there is no region {region}, which prediction "
                    f'{number} needs. If it has no words, add it with "content": "".'
                )
    return sentences


def _by_key(pairs: Iterable[tuple[Any, T]], place: str, kind: str) -> dict[Any, T]:
    found: dict[Any, T] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"{place}: {kind} {key!r} is there twice. Change or remove one.")
        found[key] = value
    return found
