"""The bases of built-in plugins that authors may build on. With `harness.api`, the public API."""

from .benchmarks.continuous.benchmark import Continuous
from .benchmarks.continuous.recording import Presentation, Recording, Run, Subject
from .benchmarks.continuous.responses import open_responses
from .benchmarks.continuous.words import table_words, textgrid_words
from .features.words import WordFeature

__all__ = [
    "Continuous",
    "Presentation",
    "Recording",
    "Run",
    "Subject",
    "WordFeature",
    "open_responses",
    "table_words",
    "textgrid_words",
]
