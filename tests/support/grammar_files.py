"""Made-up suites and pairs, in the formats of SyntaxGym and BLiMP."""

import json
from pathlib import Path

from support.builders import sentences

FORMULA = "[(2;%same%) + (3;%same%)] < [(2;%other%) + (3;%other%)]"


def suite(name="own", count=8, formulas=(FORMULA,), seed=0):
    """Each item has two sentences that begin alike. One has a comma, and one an empty region."""
    texts, items = [text.rstrip(".").split() for text in sentences(2 * count, seed)], []
    for number, (first, second) in enumerate(zip(texts[::2], texts[1::2], strict=True), start=1):
        opening = " ".join(first[:2])
        regions = {
            "same": [opening, "", f" {' '.join(first[2 : 4 + number % 2])}", "."],
            "other": [opening, ",", " ".join(second[2 : 5 - 2 * (number % 2)]), "."],
        }
        conditions = [
            {
                "condition_name": condition,
                "regions": [{"region_number": i, "content": t} for i, t in enumerate(own, 1)],
            }
            for condition, own in regions.items()
        ]
        items.append({"item_number": number, "conditions": conditions})
    predictions = [{"type": "formula", "formula": formula} for formula in formulas]
    return {"meta": {"name": name, "metric": "sum"}, "predictions": predictions, "items": items}


def pairs(name="own", phenomenon="order", count=8, seed=0):
    """The bad sentence has its third and fourth words swapped."""
    rows = []
    for text in sentences(count, seed):
        a, b, c, d, *rest = [*text.rstrip(".").split()[:6], "again."]
        good, bad = " ".join([a, b, c, d, *rest]), " ".join([a, b, d, c, *rest])
        rows.append({"sentence_good": good, "sentence_bad": bad})
    return [row | {"UID": name, "linguistics_term": phenomenon} for row in rows]


def write(name, data):
    """A suite as JSON, or pairs as JSON lines."""
    Path(name).parent.mkdir(exist_ok=True)
    lines = map(json.dumps, data) if isinstance(data, list) else [json.dumps(data, indent=1)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def write_suites():
    write("suites/mvrr.json", suite("mvrr"))
    write("suites/npz_obj.json", suite("npz_obj", 5, seed=1))
    write("suites/nn-nv-rpl.json", suite("nn-nv-rpl", 3, seed=2))
    return {"path": "suites"}


def write_pairs():
    write("pairs/first.jsonl", pairs("first"))
    write("pairs/rest.jsonl", pairs("second", count=5, seed=1) + pairs("third", "lone", seed=2))
    return {"path": "pairs"}
