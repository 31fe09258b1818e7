"""The JSON Schema of a suite, for editors. It allows the shorthands that a suite may use."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from harness.cli.describe import Loaded
from harness.contracts.features import Feature
from harness.contracts.kinds import Benchmark, Metric, Model
from harness.data.protocol import OVERRIDABLE, Protocol
from harness.data.reading import Reading
from harness.options.plugin import Options, Plugin
from harness.suite.keys import BenchmarkKeys, ModelKeys, SuiteFile

Schema = dict[str, Any]
_VARIABLE = {"$ref": "#/definitions/variable"}
_VARIABLE_FORMS = [
    {"type": "string", "pattern": r"\{\w+\}"},
    # Without quotes, YAML reads `{n}` as a mapping.
    {"type": "object", "minProperties": 1, "additionalProperties": {"type": "null"}},
]


def suite_schema(plugins: Loaded) -> Schema:
    """Draft 7, which is what editors read."""
    frame: list[type[BaseModel]] = [SuiteFile, ModelKeys, BenchmarkKeys, Protocol, Reading]
    kinds: list[type[Plugin]] = [Model, Benchmark, Metric]
    classes = [*frame, *kinds, *(cls for _, cls in plugins)]

    class Generator(_Lenient):
        def model_schema(self, schema: Any) -> Schema:
            if not inspect.isabstract(cls := schema["cls"]):
                return super().model_schema(schema)
            kinds.append(cls)
            return {"choice": len(kinds) - 1}

    refs, found = models_json_schema(
        [(cls, "validation") for cls in classes],
        ref_template="#/definitions/{model}",
        schema_generator=Generator,
    )
    definitions: dict[str, Schema] = found["$defs"]
    names = {cls: refs[cls, "validation"]["$ref"].rpartition("/")[2] for cls in classes}

    def keys(cls: type[BaseModel]) -> dict[str, Schema]:
        place = f"#/definitions/{names[cls]}/properties"
        return {key: {"$ref": f"{place}/{key}"} for key in definitions[names[cls]]["properties"]}

    def choice(kind: type[Plugin], shared: Mapping[str, Schema]) -> Schema:
        lags = {"lags": keys(ModelKeys)["lags"]} if kind is Feature else {}
        forms = {
            offer.name: {
                "description": inspect.cleandoc(cls.__doc__ or ""),
                "properties": {"use": True, **shared, **lags, **keys(cls)},
                "required": definitions[names[cls]].get("required", []),
                "additionalProperties": False,
            }
            for offer, cls in plugins
            if issubclass(cls, kind)
        }
        return _named(forms)

    for name, definition in definitions.items():
        if "choice" in definition:
            definitions[name] = choice(kinds[definition["choice"]], {})

    parts = definitions[names[Protocol]]["properties"]
    parts["folds"]["anyOf"].append({"type": "integer"})
    own_options = {"type": "object", "not": {"required": ["use"]}}
    parts["metric"]["anyOf"] = [refs[Metric, "validation"], own_options]
    protocol = {key: part for key, part in keys(Protocol).items() if key in OVERRIDABLE}
    suite = definitions.pop(names[SuiteFile])
    entries = {
        "models": choice(Model, keys(ModelKeys) | keys(Reading)),
        "benchmarks": choice(Benchmark, keys(BenchmarkKeys) | protocol | keys(Reading)),
    }
    for key, entry in entries.items():
        definitions[key] = entry
        suite["properties"][key]["anyOf"] = _one_or_many({"$ref": f"#/definitions/{key}"}, 1)
    definitions["variable"] = {"description": "A variable of `matrix`.", "anyOf": _VARIABLE_FORMS}
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return draft | suite | {"title": "A harness suite", "definitions": definitions}


def _named(forms: Mapping[str, Schema]) -> Schema:
    """A plugin's name alone, or `use` with that plugin's options."""
    named = {name: {"const": name, "description": f["description"]} for name, f in forms.items()}
    cases = [
        {"if": {"properties": {"use": {"const": name}}, "required": ["use"]}, "then": form}
        for name, form in forms.items()
    ]
    mapping = {
        "type": "object",
        "required": ["use"],
        "properties": {"use": {"anyOf": [*named.values(), _VARIABLE]}},
        "allOf": cases or [{"not": {}}],
    }
    alone = (named[name] for name, form in forms.items() if not form["required"])
    return {"anyOf": [mapping, *alone, _VARIABLE]}


def _one_or_many(item: Schema, fewest: int = 0) -> list[Schema]:
    return [{"type": "array", "items": item, "minItems": fewest}, item]


class _Lenient(GenerateJsonSchema):
    """Any value may be a variable, text may look like a number, and one value is a list of one."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> Schema:
        text = super().str_schema(schema)
        return text | {"type": ["string", "number"]}

    def list_schema(self, schema: Any) -> Schema:
        return self._list(super().list_schema(schema))

    def tuple_schema(self, schema: Any) -> Schema:
        return self._list(super().tuple_schema(schema))

    def _list(self, array: Schema) -> Schema:
        if parts := array.pop("prefixItems", None):
            return array | {"items": [{"anyOf": [part, _VARIABLE]} for part in parts]}
        item = {"anyOf": [array.get("items", {}), _VARIABLE]}
        lone = {"allOf": [item, {"not": {"type": "array"}}]}
        return {"anyOf": [array | {"items": item}, lone]}

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def model_field_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().model_field_schema(schema), _VARIABLE]}

    def model_schema(self, schema: Any) -> Schema:
        """A class that reads its input before its types do may take more than they say."""
        cls, found = schema["cls"], super().model_schema(schema)
        decorators = cls.__pydantic_decorators__
        for validator in decorators.field_validators.values():
            for key in validator.info.fields if validator.info.mode == "before" else ():
                if key in found["properties"]:
                    scalar = {"type": ["boolean", "number", "string"]}
                    found["properties"][key]["anyOf"].append(scalar)
        own = decorators.model_validators.keys() - Options.__pydantic_decorators__.model_validators
        reads_first = any(decorators.model_validators[name].info.mode == "before" for name in own)
        if reads_first and not issubclass(cls, Plugin):
            del found["type"]
        return found
