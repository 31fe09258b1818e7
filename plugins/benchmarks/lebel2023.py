"""LeBel et al. (2023): stories from The Moth, as OpenNeuro's ds003020."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from harness.api import (
    DataCard,
    Exclusion,
    Fold,
    FoldPlan,
    InputError,
    Protocol,
    Task,
    blaming,
    blocked_v2,
    listing,
    read_text,
)

from .continuous.benchmark import BLOCKED, Continuous
from .continuous.recording import Presentation, Recording, Run, Subject
from .continuous.responses import Responses, hdf5_shapes, read_hdf5
from .continuous.words import Words, textgrid_words

TEST_STORY = "wheretheressmoke"
TRAINING_STORIES = tuple(
    """alternateithicatom souls avatar legacy odetostepfather undertheinfluence howtodraw
    myfirstdaywiththeyankees naked life stagefright tildeath fromboyhoodtofatherhood sloth exorcism
    haveyoumethimyet adollshouse inamoment theclosetthatateeverything adventuresinsayingyes buck
    swimmingwithastronauts thatthingonmyarm eyespy itsabox hangtime""".split()
)
# The dataset lacks one story for each of these subjects: the one, or the stories that it is among.
_LACKS_ONE_OF = {"UTS04": TRAINING_STORIES, "UTS09": ("fromboyhoodtofatherhood",)}
_FIRST_SCAN = 11.0  # The middle of the first released scan, from the start of the sound.
_TRIMMED = 20  # Scans that `respdict.json` counts but the released responses lack.
_CHUNK_ROWS, _HELD_CHUNKS, _HELD_SHARE = 40, 125, 0.55
_GET = "Download it, for instance with `datalad get`"

STANDARD = BLOCKED.model_copy(
    update={
        "name": "lebel2023",
        "note": "",
        "folds": FoldPlan(inner=50),
        "settings": {"test_runs": [TEST_STORY]},
        # The authors' penalty is the square of their alpha, which runs from 10 to 1000.
        "metric": {
            "use": "ridge",
            "alphas": [float(f"{alpha**2:.8g}") for alpha in np.logspace(1, 3, 10)],
            "standardize": False,
        },
    }
)


class LeBel2023(Continuous):
    """fMRI of the cortex in people who heard hours of spoken stories, from your copy of ds003020.

    The protocol `lebel2023` tests on one repeated story; `blocked` holds out each story in turn.
    """

    protocols = (STANDARD, BLOCKED, blocked_v2(BLOCKED))
    citation = """@article{lebel2023,
      author = {LeBel, Amanda and Wagner, Lauren and Jain, Shailee and Adhikari-Desai, Aneesh and
        Gupta, Bhavin and Morgenthal, Allyson and Tang, Jerry and Xu, Lixiang and
        Huth, Alexander G.},
      title = {A natural language {fMRI} dataset for voxelwise encoding models},
      journal = {Scientific Data}, volume = {10}, pages = {555}, year = {2023}
    }"""

    path: Path
    """The dataset's folder, which holds `derivative` or `derivatives`."""
    subjects: tuple[str, ...] = Field(("UTS01", "UTS02", "UTS03"), min_length=1)
    """Only their files are needed."""
    stories: tuple[str, ...] = Field(TRAINING_STORIES, min_length=1)
    """Those to train on. Default: the 26 of the first five sessions."""
    high_pass: PositiveFloat | None = None
    """As for `timeseries`, but off: the released responses are detrended already."""
    detrend: int = Field(0, ge=0, le=5)
    """The degree of a polynomial to remove from each story."""
    simulated: bool = False
    """Marks the results as coming from simulated files."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants listened to hours of spoken stories from The Moth while their "
            "brain activity was recorded with fMRI (LeBel et al. 2023). The data are "
            "the time courses of voxels in the cortex.",
            licence="The data are OpenNeuro's ds003020, under CC0.",
            row="scan",
            target="voxel",
            group="story",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        if "test_runs" not in protocol.settings:
            return super().tasks(protocol)
        plan = protocol.folds
        if plan != FoldPlan(inner=plan.inner, seed=plan.seed):
            raise InputError(
                "The protocol lebel2023 has one fixed test story, so `folds` may set only `inner` "
                "(its rounds) and `seed`. For other folds, use `protocol: blocked`."
            )
        tasks = super().tasks(protocol.model_copy(update={"folds": FoldPlan(inner=0)}))
        return [_standard(task, protocol) for task in tasks]

    def recording(self, protocol: Protocol) -> Recording:
        folders = [self.path / "derivative", self.path / "derivatives", self.path]
        root = next((f for f in folders if (f / "preprocessed_data").is_dir()), None)
        if root is None:
            raise InputError(f"{self.path}: it has no folder derivative/preprocessed_data. {_GET}.")
        with blaming(root / "respdict.json"):
            lengths = dict(json.loads(read_text(root / "respdict.json")))
        stories = sorted({*self.stories, TEST_STORY})
        words: dict[str, Words] = {}
        subjects, notes = [], []
        for name in sorted(set(self.subjects)):
            files = {s: root / "preprocessed_data" / name / f"{s}.hf5" for s in stories}
            absent = [s for s, path in files.items() if not (path.exists() or path.is_symlink())]
            if len(gaps := [s for s in absent if s in _LACKS_ONE_OF.get(name, ())]) == 1:
                note = f"Left out {gaps[0]} for {name}, for whom the dataset lacks it."
                notes.append(Exclusion(note, 1, "story", f"that the dataset lacks for {name}"))
                del files[gaps[0]]
                absent.remove(gaps[0])
            if len(files) < 2:
                raise InputError(f"{name} has no story to train on. Add others to `stories`.")
            if absent:
                raise InputError(
                    f"{files[absent[0]]}: no such file, so {name} has {len(files) - len(absent)} "
                    f"of the {len(files)} stories ({listing(absent, 4)} missing). {_GET}, or "
                    "choose with `subjects` and `stories`."
                )
            runs = []
            for story, path in files.items():
                if story not in words:  # The second tier has the words.
                    grid = _fetched(root / "TextGrids" / f"{story}.TextGrid")
                    words[story] = textgrid_words(grid, tier=1).lowered()
                repeats = _presentations(_fetched(path), lengths.get(story))
                runs.append(Run(story, words[story], repeats, _FIRST_SCAN))
            subjects.append(Subject(name, runs))
        tested = protocol.settings.get("test_runs", ())
        return Recording(subjects, 2.0, tested, simulated=self.simulated, notes=notes)


def _fetched(path: Path) -> Path:
    if not path.is_file():
        state = (
            "only a link to a file that is not here yet" if path.is_symlink() else "no such file"
        )
        raise InputError(f"{path}: {state}. {_GET}.")
    return path


def _presentations(path: Path, scans: int | None) -> list[Presentation]:
    shapes = hdf5_shapes(path)
    parts: list[tuple[str, Any]] = [("data", ())]
    if len(shapes.get("individual_repeats", ())) == 3:
        parts = [("individual_repeats", k) for k in range(shapes["individual_repeats"][0])]
    shape = shapes.get(parts[0][0], ())[-2:]
    if len(shape) != 2:
        raise InputError(f"{path}: it has no `data` of scans by voxels. {_GET}.")
    if scans is not None and shape[0] != scans - _TRIMMED:
        raise InputError(
            f"{path} has {shape[0]} scans, but respdict.json implies {scans - _TRIMMED} ({scans} "
            f"less {_TRIMMED} trimmed). Use the files of one release, as they were published."
        )
    return [Presentation(Responses(path, shape, partial(read_hdf5, path, *p), p)) for p in parts]


def _standard(task: Task, protocol: Protocol) -> Task:
    """With the authors' scaling of features, and their inner folds of random chunks."""
    [fold] = task.folds
    rows = np.array(fold.train, dtype=object)
    chunk_of, chunks = np.arange(len(rows)) // _CHUNK_ROWS, len(rows) // _CHUNK_ROWS
    if chunks < 2:
        raise InputError(f"{len(rows)} training scans are too few: {2 * _CHUNK_ROWS} are needed.")
    random = np.random.default_rng(protocol.folds.seed)
    inner = []
    for _ in range(protocol.folds.inner):
        drawn = random.permutation(chunks)[: min(_HELD_CHUNKS, int(_HELD_SHARE * chunks))]
        held = np.isin(chunk_of, drawn)
        inner.append(Fold(tuple(rows[~held]), tuple(rows[held])))
    scaling: Any = task.to_rows
    by_run = {"scaled_by_run": True}
    return replace(
        task,
        protocol=protocol,
        to_rows=replace(scaling, standardize=True),
        preparation=task.preparation and task.preparation.model_copy(update=by_run),
        timing=None,  # Each run is z-scored, so a prediction would depend on its whole run.
        folds=[replace(fold, inner=tuple(inner))],
    )
