"""The files of a speech checkpoint, whose settings are its feature extractor's, not a tokenizer."""

from ..hf.checkpoint import Checkpoint


class SpeechCheckpoint(Checkpoint):
    @property
    def _patterns(self) -> list[str]:
        return ["config.json", "preprocessor_config.json", "processor_config.json"]
