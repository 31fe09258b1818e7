"""A fitted encoder: what it predicts for new text, and what it responds to."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.contracts.kinds import Benchmark
from harness.contracts.readout import MODEL, Readout
from harness.data.stimuli import Stimuli
from harness.data.texts import plain_stimuli
from harness.encoders import drivers, storage
from harness.encoders.format import Description
from harness.encoders.reader import Mark, Reader
from harness.files.held import Held
from harness.options.live import is_live
from harness.options.plugin import current_scope

if TYPE_CHECKING:
    import xarray

By = Literal["target", "region"]
TEXTS_AT_ONCE, VALUES_AT_ONCE = 2048, 2**23


class Encoder:
    """What `harness.fit` and `harness.load_encoder` give."""

    def __init__(self, facts: Description, arrays: Mapping[str, np.ndarray], reader: Reader):
        self._facts, self._arrays, self._reader = facts, arrays, reader
        self._scope, self._mark = current_scope(), Mark(facts.weights, arrays["probe"])
        readout, self._fits = Readout.model_validate(facts.readout), []
        for fit in (name.removesuffix("columns") for name in arrays if name.endswith(".columns")):
            own = {k.removeprefix(fit): v for k, v in arrays.items() if k.startswith(fit)}
            self._fits.append((own.pop("columns"), readout.restore(own)))

    @property
    def layer(self) -> str:
        """The layer that it reads."""
        return self._facts.layer

    @property
    def notes(self) -> list[str]:
        """The notes of the benchmark's record."""
        return ["It was fitted to simulated responses."] * self._facts.simulated + self._facts.notes

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The cross-validated scores, as in `scores.csv`. The layer `best` is the fair estimate."""
        numbers = dict.fromkeys(("score", "normalized", "ci_low", "ci_high"), float)
        return pd.DataFrame(self._facts.scores).astype(numbers)

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The `target`, `subject` and `region` of each column of the predictions."""
        return pd.DataFrame(self._facts.targets)

    def __repr__(self) -> str:
        row = self.scores.query("target == 'all' and layer == 'best'").iloc[0]
        ends = f" [{row.ci_low:.3f}, {row.ci_high:.3f}]" if pd.notna(row.ci_low) else ""
        return (
            f"Encoder of {self._facts.name}{' (simulated)' * self._facts.simulated}: layer "
            f"{self.layer}, {len(self.targets):,} targets, held-out {row.metric} "
            f"{row.score:.3f}{ends}"
        )

    def predict(self, texts: Any, *, by: By = "target") -> pd.DataFrame:
        """A row for each text, and a column for each target or for each region's mean.

        For an encoder of a recording, `texts` may be a data frame or file of timed words. There is
        then a row for each scan, or for each word.
        """
        if isinstance(texts, pd.DataFrame | PathLike):
            return self._of_timed_words(texts, by)
        parts = list(self.stream(texts, by=by))
        return (
            pd.concat(parts) if parts else pd.DataFrame(columns=self._columns(by)[0], dtype=float)
        )

    def stream(self, texts: Iterable[Any], *, by: By = "target") -> Iterator[pd.DataFrame]:
        """As `predict`, for a few thousand texts at a time. They may come from a generator."""
        if isinstance(texts, pd.DataFrame):
            raise InputError("Give the column of texts, and not the whole data frame.")
        self._confirm()
        remaining, done = iter([texts] if isinstance(texts, str) else texts), 0
        while some := list(islice(remaining, min(self._rows_at_once, TEXTS_AT_ONCE))):
            stimuli = plain_stimuli(some, done)
            done += len(stimuli)
            index = pd.Index(stimuli.texts, name="text")
            yield self._frame(self._features(stimuli), index, by)

    def drivers(
        self, corpus: Iterable[str], *, top: int = 10, longest: int = 3, min_count: int = 5
    ) -> pd.DataFrame:
        """The words, and phrases of up to `longest` words, that most raise and lower each region.

        Each word of the corpus is read in its own text, and the readout is applied to it alone.
        `effect` is the mean of that over a phrase's occurrences, less the mean over all words.
        """
        if isinstance(corpus, str | pd.DataFrame | PathLike):
            raise InputError("Give the corpus as a list of sentences or passages.")
        self._confirm()
        changes = {"context": "document", "overflow": "stride", "join": "space"}
        changes["bidirectional_context"] = self._reader.reading.bidirectional_context  # type: ignore[assignment]
        reading = self._reader.reading.changed(changes)

        def by_word(texts: list[list[str]]) -> np.ndarray:
            words = self._reader.read(plain_stimuli(texts), reading)
            return self._predicted(self._sustained(words), "region")

        regions = self._columns("region")[0]
        return drivers.ranked(corpus, by_word, regions, top, longest, min_count)

    def weights(self, *, by: By = "target") -> xarray.DataArray:
        """How much each prediction rises with each unit, at each delay (in steps) and lag."""
        import xarray

        facts = self._facts
        layers = [layer for layer, own in facts.units.items() for _ in own]
        units = [unit for own in facts.units.values() for unit in own]
        delays, lags = (facts.timing or {}).get("delays") or [0], facts.lags or [0]
        count = len(delays) * len(lags) * len(units)
        at_zero, *steps = self._predicted(np.eye(count + 1, count, k=-1, dtype="f4"), by)
        found = xarray.DataArray(
            np.reshape(steps - at_zero, (len(delays), len(lags), len(units), -1)),
            {"delay": delays, "lag": lags, "unit": units, by: self._columns(by)[0]},
            name="weight",
        ).assign_coords(layer=("unit", layers))
        return found if facts.lags else found.squeeze("lag", drop=True)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the encoder to a folder. A network that is only in memory is written with it."""
        self._confirm()
        with self._scope.entered():
            whole = storage.save(Path(folder).absolute(), self._facts, self._arrays, self._reader)
        if not whole:
            message = "The model could not be saved with the encoder. Load it with `model=...`."
            warnings.warn(message, stacklevel=2)

    def _confirm(self) -> None:
        """A model in memory may have been trained further since the fit."""
        if is_live(self._reader.model):
            self._mark.confirm(self._reader, same_pass=True)

    def _features(self, stimuli: Stimuli) -> np.ndarray:
        if self._facts.timing is None:
            return self._reader.read(stimuli)
        # A recording's items are words, so a text counts as the mean of its own.
        passages = [" ".join(document.parts).split() for document in stimuli.documents]
        words = self._reader.read(plain_stimuli(passages))
        sizes = np.array([len(text.split()) for text in stimuli.texts])
        return self._sustained(np.add.reduceat(words, sizes.cumsum() - sizes) / sizes[:, None])

    def _sustained(self, items: np.ndarray) -> np.ndarray:
        """The features of a row, if each of these items went on at the training data's pace."""
        return np.hstack([np.float32(rate) * items for rate in self._facts.rate])

    def _of_timed_words(self, words: Any, by: By) -> pd.DataFrame:
        if self._facts.timing is None:
            raise InputError("This encoder was fitted without word times. Give it a list of texts.")
        self._confirm()
        given = Held.frame(words) if isinstance(words, pd.DataFrame) else Path(words)
        timing = dict(self._facts.timing)
        with self._scope.entered():
            rows = Benchmark.named(timing.pop("use")).timed_rows(given, timing)
        features = self._reader.read(rows.stimuli)
        index = {"run": rows.timeline.runs, "time": rows.timeline.times}
        if rows.to_rows:
            features = rows.to_rows(features)
        else:
            index["word"] = rows.stimuli.texts
        return self._frame(features, pd.MultiIndex.from_frame(pd.DataFrame(index)), by)

    def _frame(self, features: np.ndarray, index: pd.Index, by: By) -> pd.DataFrame:
        return pd.DataFrame(self._predicted(features, by), index, self._columns(by)[0])

    @property
    def _rows_at_once(self) -> int:
        return max(VALUES_AT_ONCE // len(self.targets), 1)

    def _columns(self, by: By) -> tuple[list[str], Any]:
        """Their names, and the matrix that averages targets into them."""
        if by not in ("target", "region"):
            raise InputError(f"`by` takes 'target' or 'region', not {by!r}.")
        return self._poolings[by]

    @cached_property
    def _poolings(self) -> dict[str, tuple[list[str], Any]]:
        from scipy.sparse import csr_array

        found = {}
        for by in ("target", "region"):
            column_of, names = pd.factorize(self.targets[by].replace("", "all"))
            shares = 1 / np.bincount(column_of)[column_of], (np.arange(len(column_of)), column_of)
            found[by] = names.tolist(), csr_array(shares)
        return found

    def _predicted(self, features: np.ndarray, by: By) -> np.ndarray:
        pooling, parts = self._columns(by)[1], []
        for start in range(0, len(features), self._rows_at_once):
            rows = features[start : start + self._rows_at_once]
            values = np.tile(self._arrays["origin"], (len(rows), 1))
            for columns, fit in self._fits:
                for chunk in fit.predict({MODEL: rows}):
                    values[:, columns[chunk.columns]] += chunk.values
            parts.append(values @ pooling)
        return np.vstack(parts)
