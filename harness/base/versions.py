"""The declared versions that keys rest on, in place of the code that they stand for.

Raise one whenever the same inputs give other numbers. `make test-heavy` fails if that is forgotten.
"""

EXTRACTION = 1
"""From stimuli and a reading to the activations in the cache."""
SCORING = 2
"""From activations to a record: rows, folds, controls, solvers, ceilings and statistics."""


def core_versions() -> dict[str, int]:
    return {"extraction": EXTRACTION, "scoring": SCORING}
