"""Everything that a plugin needs from the core. With `harness.solvers`, the public API."""

from harness.base.digests import Added, digest, file_digest
from harness.base.errors import InputError, blaming, listing, suggest
from harness.base.file_names import file_stem
from harness.base.findings import Exclusion, Finding
from harness.base.globs import fits_glob, matching
from harness.base.locations import cache_dir, replacing
from harness.base.ownership import OwnedFolder
from harness.base.textfile import read_text
from harness.contracts.columns import Column
from harness.contracts.datasets import Dataset
from harness.contracts.features import Feature, SoundFeature
from harness.contracts.kinds import (
    Benchmark,
    Context,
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
from harness.contracts.predictions import Decoder, Prediction, Scorer
from harness.contracts.readout import Fit, Readout
from harness.contracts.transforms import Projection, Selection, Units
from harness.data import overlap
from harness.data.audio import Audio
from harness.data.cards import Citable, DataCard, Preparation
from harness.data.folds import Fold, FoldPlan, Split
from harness.data.plot import Plot
from harness.data.protocol import Aggregation, Protocol, blocked_v2
from harness.data.reading import Reading
from harness.data.stimuli import Document, Item, Stimuli
from harness.data.targets import Targets
from harness.data.task import Task, TimedRows, Timeline
from harness.data.trials import Trials
from harness.extraction.cache import cache_folder, cached_arrays
from harness.extraction.passes import Pass, Tokenizer, compile_passes
from harness.files.downloads import Download, Source
from harness.files.held import Held
from harness.files.tables import Table, TableFormat
from harness.options.hooks import hookimpl
from harness.options.live import Live
from harness.options.plugin import Options, suite_path

__all__ = [
    "Added",
    "Aggregation",
    "Audio",
    "Benchmark",
    "Citable",
    "Column",
    "Context",
    "DataCard",
    "Dataset",
    "Decoder",
    "Document",
    "Download",
    "Exclusion",
    "Feature",
    "Finding",
    "Fit",
    "FitRequest",
    "Fitted",
    "Fold",
    "FoldPlan",
    "FoldScores",
    "Held",
    "Init",
    "InputError",
    "Item",
    "Learner",
    "Live",
    "Metric",
    "Model",
    "Network",
    "Options",
    "OwnedFolder",
    "Pass",
    "Plot",
    "Prediction",
    "Preparation",
    "Projection",
    "Protocol",
    "Reading",
    "Readout",
    "Request",
    "Scorer",
    "Selection",
    "SoundFeature",
    "Source",
    "Split",
    "Stimuli",
    "Table",
    "TableFormat",
    "Targets",
    "Task",
    "TimedRows",
    "Timeline",
    "Tokenizer",
    "Trials",
    "Units",
    "blaming",
    "blocked_v2",
    "cache_dir",
    "cache_folder",
    "cached_arrays",
    "compile_passes",
    "digest",
    "file_digest",
    "file_stem",
    "fits_glob",
    "hookimpl",
    "listing",
    "matching",
    "overlap",
    "read_text",
    "replacing",
    "suggest",
    "suite_path",
]
