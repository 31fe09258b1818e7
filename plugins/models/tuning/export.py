"""Saves a tuned encoder as an ordinary Hugging Face folder, with what it was tuned on."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import load_file

from harness.api import OwnedFolder, file_stem, overlap

from ..hf.architecture import Architecture
from ..hf.history import HISTORY, History
from .schedule import Course

_WRITTEN = re.compile(
    r"(tuned_on|(generation_|tokenizer_)?config|tokenizer|special_tokens_map|added_tokens)\.json"
    r"|model[-.\w]*\.safetensors(\.index\.json)?|vocab\.\w+|merges\.txt|\w+\.model|chat_template\.jinja"
)


def folder_of(root: Path, label: str, fold: int, subject: str) -> Path:
    """Such as `root/tuned-seed-0-on-alice/fold-1-s22`. Only an earlier export may lie there."""
    folder = root
    for part in (label, f"fold {fold + 1} {subject}".strip()):
        plain = re.sub(r"[()]", "", part).replace(" ", "-")
        folder /= file_stem(part, plain, digits=6, limit=100, blank="")
    _owned(folder).check(
        [folder / HISTORY, *(set(folder.glob("*")) - set(folder.glob(".harness-*")))]
    )
    return folder


def _owned(folder: Path) -> OwnedFolder:
    """The first release kept no ledger, so its exports are known by their history and names."""

    def recognise(file: Path) -> bool:
        return (folder / HISTORY).is_file() and bool(_WRITTEN.fullmatch(file.name))

    return OwnedFolder(folder, recognise, "change `export`")


def export(
    architecture: Architecture,
    weights: Path | None,
    chain: Sequence[Course],
    earlier: History,
    folder: Path,
) -> None:
    """The folder appears whole or not at all, so that no weights lack their history."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".partial") as scratch:
        made = Path(scratch) / "model"
        architecture.save(load_file(weights) if weights else {}, made)
        (made / HISTORY).write_text(_history(chain, earlier).model_dump_json(), encoding="utf-8")
        _owned(made).adopt(list(made.iterdir()))
        if folder.exists():  # `folder_of` has found nothing of a user's there.
            shutil.rmtree(folder)
        made.rename(folder)


def _history(chain: Sequence[Course], earlier: History) -> History:
    stages, seen = list(earlier.stages), []
    for course in (course for course in chain if course.how.full_epochs):
        heads = []
        for lesson in course.lessons:
            stimuli, sources = lesson.task.stimuli, lesson.task.sources
            seen.append((stimuli, lesson.inputs.windows.select(lesson.kept).items(len(stimuli))))
            files = {source.path.name: source.sha256 for source in sources}
            heads.append({"name": lesson.name, "rows": len(lesson.rows[0]), "files": files})
        stages.append(course.how.model_dump() | {"heads": heads})
    found = overlap.phrases(seen)
    for size, hashes in earlier.phrases.items():
        found.setdefault(size, set()).update(hashes)
    return History(format=1, stages=stages, phrases={k: sorted(v) for k, v in found.items()})
