"""The tutorial of docs/python.md, as it stands but for a tiny network and simulated responses."""

from support.builders import response_table
from support.doc_blocks import ROOT, blocks_of

import harness


def test_from_a_data_frame_to_ranked_sentences_and_a_curve(tiny, capsys):
    response_table(60).rename(columns={"text": "sentence"}).to_csv("responses.csv")
    tutorial, loop, *_ = (block.text for block in blocks_of(ROOT / "docs" / "python.md"))
    assert len(tutorial.splitlines()) < 25
    names = {}
    exec(tutorial.replace("distilbert/distilgpt2", tiny()), names)
    ranked = names["ranked"]
    assert "partial_r" in capsys.readouterr().out
    assert sorted(ranked.index) == sorted(names["new"]) and ranked.roi_a.is_monotonic_decreasing
    again = harness.load_encoder("encoder").predict(names["new"])
    assert again.loc[ranked.index].equals(ranked)
    exec(loop, names)
    assert names["curve"].step.tolist() == [0, 1, 2]
