"""Writes a commented suite to start from: one of the files beside this one."""

from pathlib import Path

from harness.base.errors import InputError, suggest

STARTERS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def write_starter(kind: str, out: Path | None) -> Path:
    """Copy a starter to `out`, or to `KIND.yaml`. That file must not exist yet."""
    if kind not in STARTERS:
        raise InputError(f"There is no starter suite {kind!r}. {suggest(kind, STARTERS)}")
    file = out or Path(STARTERS[kind].name)
    try:
        with file.open("xb") as new:
            new.write(STARTERS[kind].read_bytes())
    except FileExistsError:
        raise InputError(f"{file.absolute()} exists. Name a new file with --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file.absolute()}: {error.strerror}.") from error
    return file
