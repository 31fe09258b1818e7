"""Writes changed versions of each stimulus: python scramble.py STIMULI.csv OUT.csv"""

import random
import string
import sys

import pandas as pd


def versions(words: list[str], pool: list[str], draw: random.Random) -> dict[str, list[str]]:
    swapped, at = list(words), draw.randrange(max(len(words) - 1, 1))
    swapped[at : at + 2] = reversed(swapped[at : at + 2])
    shuffled = list(words)
    while shuffled == words and len(set(words)) > 1:
        draw.shuffle(shuffled)
    others = draw.sample(pool, len(words))
    return {"bare": words, "swapped": swapped, "shuffled": shuffled, "other-words": others}


def main(source: str, out: str) -> None:
    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    # Capitals and punctuation would give the order away, so `bare` is the fair baseline.
    texts = [[w.strip(string.punctuation) or w for w in t.lower().split()] for t in table["text"]]
    pool, draw = [word for words in texts for word in words], random.Random(0)
    changed = pd.DataFrame([versions(words, pool, draw) for words in texts]).map(" ".join)
    table[["id"]].join(changed).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
