"""A stand-in with the interface of Brain-Score's `ArtificialSubject`. It needs only NumPy."""

from pathlib import Path

import numpy as np


class Assembly:
    """The little of an xarray that the interface promises. Its axes come neuroid first."""

    def __init__(self, values, layers, dims=("neuroid", "presentation")):
        self.values, self.layers, self.dims = values, layers, dims

    def transpose(self, *dims):
        return Assembly(
            self.values.transpose([self.dims.index(d) for d in dims]), self.layers, dims
        )

    def __array__(self, dtype=None, copy=None):
        return self.values.astype(dtype)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, name):
        return {"layer": self.layers}[name]


class Subject:
    """Layer `part` has a part's characters and words, and `context` the characters so far."""

    def __init__(self, weights=None, noise=0.0, rows=None):
        self.scale = float(Path(weights).read_text()) if weights else 1.0
        self.scale += noise * np.random.normal()  # noqa: NPY002
        self.rows, self.task = rows, None

    def identifier(self):
        return "stand-in"

    def start_neural_recording(self, *, recording_target, recording_type):
        assert (self.task, recording_target, recording_type) == (None, "language_system", "fMRI")
        self.task = "neural"

    def start_behavioral_task(self, task):
        assert (self.task, task) == (None, "reading_times")
        self.task = task

    def digest_text(self, text):
        print("done talking")
        lengths = np.array([len(part) for part in text[: self.rows]], float)
        if self.task == "reading_times":
            return {"behavior": np.r_[np.nan, lengths[1:]], "neural": []}
        words = [len(part.split()) for part in text[: self.rows]]
        values = self.scale * np.array([lengths, lengths.cumsum(), words])
        return {"neural": Assembly(values, ["part", "context", "part"]), "behavior": None}
