"""Places in the repository."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "format1"
RELEASE_1 = ROOT / "tests" / "release1"
