"""Compares measured entries with the frozen ones. As a script, it is `make freeze`.

An entry has the `versions` that it depends on, and either `numbers` or the `parts` of a key. One
that follows torch and transformers also has their versions, as `libraries`.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from compatibility.measuring import measure_all

FROZEN = Path(__file__).with_name("numbers.json")
# As a share of 1, or of a list's largest value. Float16 is off by up to 5e-4 of a value.
TOLERANCE = {"activations": 2e-5, "scores": 1e-4}


@dataclass(frozen=True)
class Finding:
    name: str
    message: str
    refused: bool = False
    """Whether stored results would pass for current, so that `make freeze` may not mend it."""

    def __str__(self):
        return f"{self.name}: {self.message}"


def read(path=FROZEN):
    return json.loads(path.read_text(encoding="utf-8"))


def write(entries, path=FROZEN):
    lines = [f'"{k}":{json.dumps(entries[k], separators=(",", ":"))}' for k in sorted(entries)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def findings(frozen, measured):
    found = (_judge(name, frozen.get(name), measured.get(name)) for name in frozen | measured)
    return [finding for finding in found if finding]


def refrozen(frozen, measured):
    """The entries to write. Numbers that still hold keep their digits, as do refused ones."""
    refused = {finding.name for finding in findings(frozen, measured) if finding.refused}
    entries = dict(measured)
    for name in frozen.keys() & measured.keys():
        old, new = frozen[name], measured[name]
        if name in refused:
            entries[name] = old
        elif "numbers" in new and not _difference(name, old, new):
            entries[name] = new | {"numbers": old["numbers"]}
    return entries


def _judge(name, old, new):
    if old is None or new is None:
        return Finding(name, f"it is {'new' if new else 'no longer a case'}. Run `make freeze`.")
    before, now = old["versions"], new["versions"]
    if fell := [each for each in now if now[each] < before.get(each, 0)]:
        return Finding(name, f"the version of {', '.join(fell)} fell. Put it back.", refused=True)
    # A shared base, as in `model hf (Checkpoint)`, is listed only once its version has left 1.
    before_or_1 = {each: 1 for each in now if "(" in each} | before
    if rose := [each for each in before_or_1 if now.get(each, 0) > before_or_1[each]]:
        return Finding(name, f"the version of {', '.join(rose)} rose. Run `make freeze`.")
    if old.get("libraries") == new.get("libraries") and (fault := _difference(name, old, new)):
        return Finding(name, f"{fault}. {_advice(name, now)}", refused=True)
    if before != now or old.get("covers") != new.get("covers"):
        return Finding(name, "it depends on other things than it did. Run `make freeze`.")
    return None


def _difference(name, old, new):
    """The first thing that differs, in words; None if nothing does."""
    if "parts" in old:
        parts = old["parts"] | new["parts"]
        changed = [each for each in parts if old["parts"].get(each) != new["parts"].get(each)]
        return f"these changed: {', '.join(changed)}" if "key" in changed else None
    old, new = old["numbers"], new["numbers"]
    if old.keys() != new.keys():
        return f"it gained {sorted(new.keys() - old)} and lost {sorted(old.keys() - new)}"
    kind = name.split()[0]
    for label in old:
        before, now = (np.array(numbers[label], dtype=float) for numbers in (old, new))
        scale = np.abs(before).max() if kind == "activations" else np.fmax(np.abs(before), 1)
        if before.shape != now.shape or not np.allclose(
            now, before, rtol=0, atol=TOLERANCE[kind] * scale, equal_nan=True
        ):
            return f"{label} was {old[label]}, and is {new[label]}"
    return None


def _advice(name, versions):
    if name.startswith("key"):
        return (
            "No version rose, yet every user would score this again. Give a new option the "
            "`Added[...]` annotation of harness.api, which leaves it out of keys at its default."
        )
    return (
        "No version rose, so users would keep the old numbers. Undo the change, or raise the "
        f"version of whichever you changed ({', '.join(versions)}) and run `make freeze`. "
        "If you changed only the case or its data, give the case a new name."
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        measured = measure_all(Path(folder))
    frozen = read()
    entries = refrozen(frozen, measured)
    write(entries)
    changed = sum(frozen.get(name) != entries.get(name) for name in frozen | entries)
    print(f"{FROZEN.name} has {len(entries)} entries. Added, rewritten or dropped: {changed}.")
    refused = [f"Refused {finding}" for finding in findings(frozen, measured) if finding.refused]
    sys.exit("\n".join(refused) or None)


if __name__ == "__main__":
    main()
