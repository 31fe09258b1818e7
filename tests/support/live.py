"""Entries that hold objects in memory."""

import numpy as np
import transformers
from support.builders import response_table

FEW = {"count": 3, "inner": 2}


def network_entry(folder, auto=transformers.AutoModelForCausalLM, **keys):
    module, tokenizer = (
        auto.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    return {"use": "hf", "module": module, "tokenizer": tokenizer, **keys}


def frame_entry(frame=None, **keys):
    frame = response_table() if frame is None else frame
    entry = {"use": "table", "data": frame, "responses": "roi_*", "folds": FEW}
    return entry | ({"group": "passage"} if "passage" in frame else {}) | keys


def letters(texts):
    """A function as a model: how often each text has each of a few letters."""
    return np.array(
        [[text.lower().count(letter) for letter in "aeioutshr"] for text in texts], float
    )
