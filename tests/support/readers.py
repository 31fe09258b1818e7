"""Simulated reading times, in a table with a row for each reader and word."""

from pathlib import Path

import numpy as np
import pandas as pd
from support.builders import sentences

LONG = {"use": "table", "path": "long.csv", "text": "word", "group": "story", "order": "place"}
LONG |= {"subject": "reader", "responses": "rt", "protocol": "regression"}


def long_table(stories=8, readers=4, effect=0.0, seed=0, missing=0.15):
    """Times follow a word's length, and by `effect` its `hint` and that of the word before it."""
    random = np.random.RandomState(seed)
    words = pd.DataFrame(
        {"story": f"s{story:02}", "place": place, "word": word}
        for story in range(stories)
        for place, word in enumerate(" ".join(sentences(3, 1000 * seed + story)).split(), start=1)
    )
    words["hint"] = random.normal(size=len(words)).round(4)
    before = words.groupby("story").hint.shift(1, fill_value=0)
    # Part of the noise belongs to the word, and so is shared by all its readers.
    words["rt"] = 300 + 6 * words.word.str.len() + effect * (words.hint + before / 2)
    words["rt"] += random.normal(0, 10, len(words))
    table = words.merge(pd.DataFrame({"reader": [f"r{i}" for i in range(readers)]}), how="cross")
    cells = table.groupby(["reader", "story"]).ngroup()
    table["rt"] += random.normal(0, 40, cells.max() + 1)[cells] + random.normal(0, 20, len(table))
    table["rt"] = table.rt.round(2)
    lost = (random.uniform(size=len(table)) < missing) & (table.reader != "r0")
    return table[~lost].reset_index(drop=True)


def write_reading_datasets():
    """Writes long.csv, and stand-ins for the files of Frank and of the Maze task."""
    table = long_table(stories=6, readers=3, effect=5)
    table.to_csv("long.csv", index=False)
    words = table.groupby(["story", "place", "word"], as_index=False).rt.mean()
    words = words.assign(item=words.story.str[1:].astype(int) + 1, zone=words.place)
    frank = {"sent_id": words.story, "context_length": words.place - 1, "N400": -words.rt / 100}
    frank |= {"sentence": words.groupby("story").word.transform(" ".join), "P600": words.rt % 7}
    words.assign(**frank).to_csv("frank.csv", index=False)
    Path("maze").mkdir()
    words.to_csv("maze/all_stories.tok", sep="\t", index=False)
    names = "Boar Aqua MatchstickSeller KingOfBirds Elvis MrSticky".split()
    story = table.story.str[1:].astype(int)
    maze = {"docid": np.array(names)[story], "sentid": story, "sentpos": table.place}
    maze |= {"wlen": table.word.str.len(), "subject": table.reader}
    table.assign(**maze).to_csv("maze/boyce_2023.tsv", sep="\t", index=False)
