"""The built-in suites, installed as `harness_suites`."""

from pathlib import Path

from harness import hookimpl


@hookimpl
def harness_suites() -> dict[str, Path]:
    return {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}
