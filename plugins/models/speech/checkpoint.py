"""The files of a speech checkpoint, whose settings are its feature extractor's, not a tokenizer."""

from pathlib import Path

from harness.api import InputError

from ..hf.checkpoint import Checkpoint


class SpeechCheckpoint(Checkpoint):
    @property
    def _patterns(self) -> list[str]:
        return ["config.json", "preprocessor_config.json", "processor_config.json"]

    def weights(self) -> list[Path]:
        try:
            return super().weights()
        except InputError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{self.source} has no model.safetensors, and pickled weights are never loaded. "
                "Name a `revision` that has that file or, if you trust the source, load it in "
                "transformers and write a folder with `save_pretrained`."
                + (" To work offline, run `harness fetch` first." if self.commit else "")
            ) from error
