"""The options of one stage of a schedule."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from harness.api import Benchmark, Options

MAX_EPOCHS = 10_000


class Lora(Options):
    rank: PositiveInt = 8
    """Of each adapter's two matrices."""
    alpha: PositiveFloat = 16.0
    """An adapter's output is scaled by `alpha` / `rank`."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """On each adapter's input."""


class Training(Options):
    """How a stage trains. The model's own values are the defaults of its stages."""

    head_epochs: int = Field(10, ge=0, le=MAX_EPOCHS)
    """Epochs in which only the heads learn. They come first."""
    full_epochs: int = Field(20, ge=0, le=MAX_EPOCHS)
    """Epochs in which the encoder learns too. With 0 it stays frozen."""
    learning_rate: PositiveFloat = 5e-5
    """The peak, reached after a tenth of the steps. It falls to 0 by the stage's end. The encoder
    counts its own steps, so it warms up when it is unfrozen."""
    head_learning_rate: PositiveFloat | None = None
    """Default: `learning_rate`."""
    batch_size: PositiveInt = 32
    """Examples in a step."""
    head_input: Literal["first", "last", "mean", "pooler"] | None = None
    """What a head reads of the last layer. Default: an encoder's first token, such as [CLS] (the
    mean, if it has no such token), and a decoder's last."""
    lora: Lora | None = None
    """Train low-rank updates of every linear layer instead of the weights: `true`, or any of
    `rank` (8), `alpha` (16) and `dropout` (0.1)."""
    shuffle: PositiveInt | None = None
    """A control: the training responses are shuffled in blocks of this many rows."""

    @field_validator("lora", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value


class Stage(Training):
    """Starts from the encoder that the stage before it left, with new heads."""

    subjects: tuple[str, ...] | None = None
    """Whose responses, of the benchmark that is scored: `each` (an encoder for each subject),
    `all` (one for all), or names. Default: `each`, or `all` under `score_by: readout`, or with
    `data`, nobody's."""
    data: tuple[Benchmark, ...] = ()
    """Other benchmarks to train on, written as in `benchmarks`, with their own options only. The
    held-out text is found there by any 8 words in a row, or by a shorter item as a whole, whatever
    the letter case and punctuation."""
    seed: int | None = Field(None, ge=0)
    """Fixes this stage's seed, so that all of the model's `seeds` can share it."""

    @property
    def scope(self) -> Literal["each", "all", "named"]:
        if self.subjects == ("each",) or (self.subjects is None and not self.data):
            return "each"
        return "all" if self.subjects == ("all",) else "named"
