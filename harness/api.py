"""Everything that a plugin needs from the core. With `harness.solvers`, the public API."""

from harness.cache import cache_folder, cached_arrays
from harness.columns import Column
from harness.contracts import (
    Benchmark,
    Context,
    Feature,
    FitRequest,
    Fitted,
    FoldScores,
    Init,
    Learner,
    Metric,
    Model,
    Network,
    Request,
)
from harness.datasets import Dataset
from harness.downloads import Download, Source
from harness.errors import InputError, listing, suggest
from harness.folds import Fold, FoldPlan, Split
from harness.globs import matching
from harness.hooks import hookimpl
from harness.keys import Added, digest, file_digest
from harness.locations import cache_dir, replacing
from harness.options import Options, suite_path
from harness.passes import Pass, Tokenizer, compile_passes
from harness.plot import Plot
from harness.protocol import Aggregation, Protocol
from harness.reading import Reading
from harness.readout import Prediction, Readout, Scorer
from harness.stimuli import Document, Item, Stimuli
from harness.tables import Table, TableFormat
from harness.targets import Targets
from harness.task import Task
from harness.textfile import read_text
from harness.transforms import Projection, Selection, Units

__all__ = [
    "Added",
    "Aggregation",
    "Benchmark",
    "Column",
    "Context",
    "Dataset",
    "Document",
    "Download",
    "Feature",
    "FitRequest",
    "Fitted",
    "Fold",
    "FoldPlan",
    "FoldScores",
    "Init",
    "InputError",
    "Item",
    "Learner",
    "Metric",
    "Model",
    "Network",
    "Options",
    "Pass",
    "Plot",
    "Prediction",
    "Projection",
    "Protocol",
    "Reading",
    "Readout",
    "Request",
    "Scorer",
    "Selection",
    "Source",
    "Split",
    "Stimuli",
    "Table",
    "TableFormat",
    "Targets",
    "Task",
    "Tokenizer",
    "Units",
    "cache_dir",
    "cache_folder",
    "cached_arrays",
    "compile_passes",
    "digest",
    "file_digest",
    "hookimpl",
    "listing",
    "matching",
    "read_text",
    "replacing",
    "suggest",
    "suite_path",
]
