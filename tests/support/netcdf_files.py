"""Small files in Brain-Score's layout, with generated text and simulated responses."""

import numpy as np
import xarray
from support.builders import sentences


def write(path, values, rows, columns, along="neuroid"):
    fields = {name: ("presentation", np.array(field)) for name, field in rows.items()}
    fields |= {name: (along, np.array(field)) for name, field in columns.items()}
    xarray.DataArray(values, dims=("presentation", along), coords=fields).to_dataset(
        name="data"
    ).to_netcdf(path)
    return str(path)


def responses(texts, width, signal=1.0, seed=0):
    """Every column follows the length of the text, with noise of its own."""
    lengths = np.array([len(text) for text in texts], float)
    lengths = (lengths - lengths.mean()) / lengths.std()
    noise = np.random.default_rng(seed).normal(size=(len(texts), width))
    return signal * lengths[:, None] + noise


def lab(subjects=3, signal=1.0, rows=48):
    """The values and fields of passages of four, and of subjects with two regions of three."""
    texts = sentences(rows)
    presentations = {
        "stimulus": texts,
        "stimulus_id": [f"s{row}" for row in range(rows)],
        "passage": [row // 4 for row in range(rows)],
        "place": [row % 4 for row in range(rows)],
    }
    neuroids = {
        "neuroid_id": range(6 * subjects),
        "subject": [f"{18 + column // 6:03}" for column in range(6 * subjects)],
        "roi": (["front"] * 3 + ["back"] * 3) * subjects,
    }
    return responses(texts, 6 * subjects, signal), presentations, neuroids


def lab_entry(path, parts=None, **changes):
    fields = {"group": "passage", "subject": "subject", "region": "roi"}
    entry = {"use": "assembly", "path": write(path, *(parts or lab())), **fields}
    return entry | {"folds": {"count": 3}} | changes


def pereira(path):
    """Interleaved experiments of 10 topics with 2 passages of 2. Subject 020 missed the first."""
    places = [(name, row) for row in range(40) for name in ("243sentences", "384sentences")]
    texts = sentences(80)
    values, _, neuroids = lab(rows=80)
    values[::2, 12:] = np.nan
    rows = {
        "stimulus": texts,
        "experiment": [name for name, _ in places],
        "stimulus_num": [row for _, row in places],
        "stimulus_id": [f"{name}.{row}" for name, row in places],
        "passage_index": [row // 2 + 1 for _, row in places],
        "passage_label": [f"label{row // (4 if name < '3' else 2)}" for name, row in places],
        "story": [f"{name}.topic{row // 4}" for name, row in places],
    }
    return write(path, values, rows, neuroids)


def blank(path):
    values, rows, neuroids = lab()
    rows |= {"story": [f"story{row % 4}" for row in range(48)]}
    rows |= {"sentence_number_in_story": np.arange(48) // 4, "part_number_in_sentence": [0] * 48}
    neuroids |= {"subject_id": neuroids.pop("subject"), "fROI_area": neuroids.pop("roi")}
    return write(path, values, rows, neuroids)


def fedorenko(path):
    words = " ".join(sentences(40)).upper().replace(".", "").split()[:96]
    rows = {"stimulus": words, "stimulus_id": range(96)}
    rows |= {"sentence_id": np.arange(96) // 8, "word_num": np.arange(96) % 8}
    neuroids = {"neuroid_id": range(9), "subject_UID": np.arange(9) // 3 + 1}
    return write(path, responses(words, 9), rows, neuroids)


def tuckute(path):
    texts = sentences(60)
    neuroids = {"neuroid_id": [1], "subject_UID": ["848-853"], "roi": ["lang_LH_netw"]}
    return write(path, responses(texts, 1), {"stimulus": texts, "stimulus_id": range(60)}, neuroids)
