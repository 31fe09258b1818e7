"""A protocol: a named bundle of reading, folds, metric, aggregation and ceiling."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, PositiveFloat

from harness.base.digests import Added
from harness.data.folds import FoldPlan
from harness.data.lags import MAX_LAG
from harness.data.reading import Reading
from harness.options.plugin import Options

Domain = Literal["brain", "behaviour", "features", "text"]
MEASURED = ("brain", "behaviour")  # The domains whose responses were recorded from people.


class Aggregation(Options):
    """How scores per fold and target become one number."""

    targets: Literal["mean", "median", "sum"] = "mean"
    """Over the targets of a subject."""
    subjects: Literal["mean", "median", "pooled"] = "mean"
    """Over subjects; `pooled` takes all targets as one set."""
    folds: Literal["first", "last"] = "first"
    """Whether the mean over folds comes before or after those two steps."""
    clip: bool = False
    """Whether the normalised score is clipped to 0 to 1. The raw score never is."""
    overall: bool = True
    """Whether there is a target `all`. Turn it off for targets that share no scale."""
    error: Literal["mad"] | None = None
    """`mad` adds a row such as `r_mad`: 1.4826 times the subjects' median absolute deviation."""
    normalize: Literal["score", "targets"] = "score"
    """Whether a computed ceiling is one number that divides the score, or one for each target."""
    by_rows: Added[bool] = False
    """Whether a fold counts by its number of rows in the mean over folds, rather than once."""


class Examples(Options):
    """What a record keeps of each held-out row, to say on which words two models differ."""

    features: tuple[Any, ...] = ()
    """Features, or columns of the data, such as `{use: column, name: "Motion/*"}`."""
    text: bool = False
    """Whether to keep the words too. Leave it off for a text that you may not pass on."""
    seconds: PositiveFloat = 10.1
    """A scan's words are those that began within this time before it."""


class Protocol(Options):
    """The defaults are those of `blocked`."""

    name: str = "blocked"
    reading: Reading = Reading()
    folds: FoldPlan = FoldPlan()
    """A number of folds, or any of `method`, `count`, `inner`, `gap` and `seed`."""
    metric: str | dict[str, Any] = "ridge"
    """A metric's name, or `{use: NAME, ...}` with its options."""
    aggregation: Aggregation = Aggregation()
    """Any of `targets`, `subjects`, `folds`, `clip`,
    `overall`, `error`, `normalize` and `by_rows`."""
    layer_choice: Literal["inner", "other-folds", "test"] = "inner"
    """Where the layer of the headline is chosen: on each fold's inner folds, on the other outer
    folds, or on the test scores themselves. The last flatters. So does `other-folds` a little,
    since those folds were trained on this fold's test rows."""
    ceiling: PositiveFloat | Literal["extrapolation", "leave-one-subject-out", "none"] | None = None
    """The noise ceiling that `normalized` divides by: a number, `none`, or how to compute one
    from the subjects where the benchmark gives none."""
    controls: Any = ()
    """Features, columns or models to explain the score by: a list, or a mapping of named steps.
    To say which a name is, write `{use: position}`, `{use: column, name: position}` or
    `{model: gpt2, layer: 0}`. A model serves at its first seed, and `[]` gives no controls."""
    leak_check: str | None = None
    """A model without content, scored beside the ranking whenever the folds are shuffled."""
    significance: int | None = Field(None, ge=19, le=100_000)
    """The number of block permutations with which to test each target. Default: no test."""
    examples: Examples | None = None
    """Any of `features`, `text` and `seconds`: what to keep for the most-changed examples."""
    headline: Added[Literal["r", "partial_r"]] = "r"
    """The score of a readout that ranks models and chooses layers. `partial_r` is the correlation
    with what is left of the responses once the controls are taken out."""
    aligned: Added[bool] = False
    """Whether every subject has the same targets, such as regions or a common space. The readout
    is then fitted to the subjects' mean, and scored against each of them."""
    missing: Added[Literal["drop", "skip", "auto"] | None] = None
    """For a target that lacks some observations. `drop` leaves the target out. `skip` leaves out
    only those rows of it. `auto` is `skip` if the metric allows, and otherwise `drop`. Default:
    `auto` for `table` and `timeseries` under `blocked` and `blocked-v2`, and otherwise `drop`."""
    predictor: Added[str] = ""
    """An output of the model, such as `surprisal`, whose score is the headline. The layers are then
    scored with it among the controls."""
    spillover: Added[int] = Field(0, ge=0, le=MAX_LAG)
    """Under `regression`, the number of words before each word whose surprisal and controls predict
    its response too. So many words at the start of each document are context only."""
    output: Added[str] = "layers"
    """What is asked of a model: its `layers`, or another of `Model.outputs()`."""
    fallback_output: Added[str] = ""
    """What is asked of a model that lacks that output. Default: such a model does not apply."""
    settings: Added[Mapping[str, Any]] = Field({})
    """What else a benchmark's own code needs to know, such as a published ceiling."""
    note: Added[str] = ""
    """A line for the report, under every result of this protocol."""
    overrides: tuple[str, ...] = ()
    """The parts that the suite changed."""

    @property
    def fit_changed(self) -> bool:
        """Whether the suite changed a part that a published ceiling depends on."""
        return bool({"folds", "metric", "aggregation"} & set(self.overrides))

    @property
    def lags(self) -> tuple[int, ...]:
        """Those of the predictor, and of each control that has none of its own."""
        return tuple(range(self.spillover + 1)) if self.spillover else ()

    def overridden(self, changes: Mapping[str, Any]) -> Protocol:
        """This protocol with a suite's changes; the parts of the reading are given flat."""
        parts: dict[str, Any] = dict(self)
        reading = {key: value for key, value in changes.items() if key in Reading.model_fields}
        parts["reading"] = self.reading.changed(reading)
        for key, value in changes.items():
            if key == "folds" and not isinstance(value, Mapping):
                value = {"count": value}
            if key in Reading.model_fields:
                continue
            if isinstance(parts[key], Options) and isinstance(value, Mapping):
                parts[key] = dict(parts[key]) | dict(value)
            elif key == "metric" and isinstance(value, Mapping) and "use" not in value:
                own = {"use": self.metric} if isinstance(self.metric, str) else self.metric
                parts[key] = own | dict(value)
            else:
                parts[key] = value
        new = Protocol.model_validate(parts)
        before, after = (dict(each) | dict(each.reading) for each in (self, new))
        keys = dict.fromkeys([*changes, "bidirectional_context"])
        changed = tuple(key for key in keys if before[key] != after[key])
        return new.model_copy(update={"overrides": changed})


def blocked_v2(blocked: Protocol | None = None, **changes: Any) -> Protocol:
    """The protocol `blocked-v2`, with the folds and controls of a benchmark's `blocked`.

    Further changes, such as `aligned=True` or `controls=[...]`, are written as in a suite.
    """
    parts = {
        "metric": {"penalty": "shared"},
        "headline": "partial_r",
        "aggregation": {"by_rows": True},
        "start_token": True,
        "leading_space": True,
        "default_window": 1000,  # GPT-2's last positions were hardly trained.
    }
    made = (blocked or Protocol()).overridden(parts).overridden(changes)
    return made.model_copy(update={"name": "blocked-v2", "note": "", "overrides": ()})


OVERRIDABLE = (
    "folds",
    "metric",
    "aggregation",
    "layer_choice",
    "ceiling",
    "controls",
    "leak_check",
    "significance",
    "examples",
    "headline",
    "aligned",
    "missing",
    "spillover",
)
