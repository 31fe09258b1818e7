"""The files of a Hugging Face checkpoint, in a folder or on the hub."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.api import InputError, digest, file_digest

from .history import HISTORY

_SETTINGS = (
    "config.json",
    "tokenizer*",
    "vocab*",
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
    "*.model",
    "bpe.codes",
    HISTORY,
)
_ALSO_READ = ("*.json", "*.jinja", "*.spm", "*.tiktoken", "*.txt")  # By one tokenizer or another.


@dataclass(frozen=True)
class Checkpoint:
    """Settings (configuration and tokenizer) are fetched at once; weights only when asked for."""

    source: str | Path
    revision: str | None
    allow_pickle: bool
    trust_remote_code: bool
    use_kernels: bool

    @property
    def _patterns(self) -> list[str]:
        return [*_SETTINGS, *(["*.py"] if self.trust_remote_code else [])]

    @cached_property
    def folder(self) -> Path:
        if isinstance(self.source, Path):
            if self.revision is not None:
                raise InputError(f"{self.source} is a folder, which has no `revision`. Remove it.")
            folder = self.source
        else:
            folder = self._download(self._patterns, self.revision)
        if not (folder / "config.json").is_file():
            raise InputError(
                f"{self.source} has no config.json. Name a model on the hub, or a folder written "
                "by `save_pretrained`, with the tokenizer in it. Of a PEFT adapter such as LoRA, "
                "save what `merge_and_unload()` gives."
            )
        return folder

    def fetch(self, *, weights: bool) -> list[Path]:
        """Download whatever is not here yet, and say where it is."""
        return [self.folder, *(self.weights() if weights else [])]

    @property
    def commit(self) -> str | None:
        return None if isinstance(self.source, Path) else self.folder.name

    @cached_property
    def settings_digest(self) -> str:
        return self._digest(self._patterns)

    @cached_property
    def text_files_digest(self) -> str:
        """Of the settings, and whatever else transformers may read but for the weights."""
        return digest(self.settings_digest, self._digest(_ALSO_READ))

    def _digest(self, patterns: Sequence[str]) -> str:
        files = {file for pattern in patterns for file in self.folder.glob(pattern)}
        return digest({file.name: file for file in files if file.is_file()})

    @property
    def weights_identity(self) -> Any:
        """Changes with the weights. On the hub the commit does, and needs no download."""
        return self.commit if self.commit and not self._adapter() else self.weight_digests()

    def weight_digests(self) -> dict[str, str]:
        for file in self.weights():
            if _is_lfs_pointer(file):
                raise InputError(f"{file} is a Git LFS pointer, not weights. Run `git lfs pull`.")
        return {file.name: file_digest(file) for file in [*self.weights(), *self._adapter()]}

    def _adapter(self) -> list[Path]:
        """The files of a PEFT adapter beside the weights, which transformers applies to them."""
        if not (settings := self.folder / "adapter_config.json").is_file():
            return []
        if not find_spec("peft"):
            raise InputError(f'{settings} needs peft. In a clone, run: pip install ".[tune]"')
        return [settings, *sorted(self.folder.glob("adapter_model.*"))]

    @property
    def has_weights(self) -> bool:
        """Whether some weights are here, without a download."""
        return any(self.folder.glob("*.safetensors")) or any(self.folder.glob("pytorch_model*.bin"))

    def weights(self) -> list[Path]:
        """The weight files, downloaded if they must be."""
        names = ["model.safetensors", *(["pytorch_model.bin"] if self.allow_pickle else [])]
        for name in names:
            single, index = self.folder / name, self.folder / f"{name}.index.json"
            if not single.is_file() and not index.is_file() and self.commit:
                self._download([single.name, index.name], self.commit)
            if single.is_file():
                return [single]
            if index.is_file():
                return self._shards(index)
        raise InputError(
            f"{self.source} has no {' or '.join(names)}. If its weights are a pickle "
            "(pytorch_model.bin) from a source that you trust, set `allow_pickle: true`."
            + (" To work offline, run `harness fetch` first." if self.commit else "")
        )

    def _shards(self, index: Path) -> list[Path]:
        try:
            names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        except (ValueError, KeyError) as error:
            raise InputError(f"{index} is damaged ({error!r}). Get it again.") from error
        if self.commit and not all((self.folder / name).is_file() for name in names):
            self._download(names, self.commit)
        return [self.folder / name for name in names]

    def _download(self, patterns: list[str], revision: str | None) -> Path:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import (
            are_progress_bars_disabled,
            disable_progress_bars,
            enable_progress_bars,
        )

        # Settings are small and asked for on every run, so only weights show a bar.
        if quiet := "config.json" in patterns and not are_progress_bars_disabled():
            disable_progress_bars()
        try:
            folder = snapshot_download(
                str(self.source), revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
        except Exception as error:  # The hub's errors share no base class.
            at = f" at revision {self.revision!r}" if self.revision else ""
            raise InputError(
                f"Cannot get {self.source!r}{at} from the Hugging Face hub, and no folder has that "
                f"name ({' '.join(str(error).split())[:200]}). Check the name and the network, or "
                "run `harness fetch` on a machine that has one."
            ) from error
        finally:
            if quiet:
                enable_progress_bars()
        return Path(str(folder))


def _is_lfs_pointer(file: Path) -> bool:
    small = file.is_file() and file.stat().st_size < 1000
    return small and file.read_bytes().startswith(b"version https://git-lfs")
