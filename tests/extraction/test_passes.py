"""Compiled readings, on a tokenizer whose tokens are easy to see: two characters at a time."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders import stimuli_of

from harness import InputError
from harness.api import Document, Item, Reading, Stimuli, Tokenizer, compile_passes


def encode(texts):
    matches = [list(re.finditer(r" ?\S{1,2}| ", text)) for text in texts]
    return [([m.group() for m in found], [m.span() for m in found]) for found in matches]


def seen(stimuli, causal=True, limit=100, marks=False, **reading):
    """For each item, what the model had seen at each position that is read."""
    ends = {"start": ("^",), "end": ("$",)} if marks else {}
    passes = compile_passes(stimuli, Reading(**reading), Tokenizer(encode, limit, causal, **ends))
    views = [[] for _ in range(len(stimuli))]
    for each in passes:
        assert len(each.tokens) <= limit
        for item, at in zip(each.items, each.positions, strict=True):
            after = "" if causal else "".join(each.tokens[at + 1 :])
            views[item].append(f"{''.join(each.tokens[:at])}[{each.tokens[at]}]{after}")
    return views, len(passes)


STORY = stimuli_of(["ab cd", "ef", "gh ij"])


@pytest.mark.parametrize(
    ("reading", "last_item"),
    [
        ({}, ["ab cd ef[ gh]", "ab cd ef gh[ ij]"]),
        ({"context": "item"}, ["[gh]", "gh[ ij]"]),
        ({"context": {"words": 2}, "pooling": "last"}, ["cd ef gh[ ij]"]),
        ({"context": {"tokens": 1}, "pooling": "last"}, [" ef gh[ ij]"]),
        ({"join": "separate", "pooling": "last"}, ["ab cdefgh[ ij]"]),
        ({"window": 3, "stride": 1}, [" cd ef[ gh]", " ef gh[ ij]"]),
        ({"window": 3, "stride": 3}, ["[ gh]", " gh[ ij]"]),
        ({"marks": True, "pooling": "last"}, ["^ab cd ef gh[ ij]"]),
        ({"marks": True, "pooling": "last", "special_tokens": "read"}, ["^ab cd ef gh ij[$]"]),
        ({"marks": True, "pooling": "last", "special_tokens": "none"}, ["ab cd ef gh[ ij]"]),
    ],
)
def test_what_a_causal_model_sees(reading, last_item):
    assert sorted(seen(STORY, **reading)[0][2]) == sorted(last_item)


@pytest.mark.parametrize(
    ("reading", "middle_item"),
    [
        ({}, "^ab cd[ ef]$"),
        ({"lookahead": True}, "^ab cd[ ef] gh ij$"),
        ({"lookahead": True, "window": 5, "stride": 1}, "^ cd[ ef] gh$"),
        ({"bidirectional_context": {"words": 1}}, "^cd[ ef]$"),
        ({"special_tokens": "start"}, "^ab cd[ ef]"),
    ],
)
def test_what_a_bidirectional_model_sees(reading, middle_item):
    assert seen(STORY, causal=False, marks=True, **reading)[0][1] == [middle_item]


@pytest.mark.parametrize(
    ("reading", "item", "expected"),
    [
        ({"pooling": "first"}, 2, ["ab cd ef[ gh]"]),
        ({"leading_space": True}, 0, ["[ ab]", " ab[ cd]"]),
        ({"leading_space": True, "context": "item"}, 1, ["[ ef]"]),
        ({"leading_space": True, "context": {"words": 1}}, 1, [" cd[ ef]"]),
        ({"leading_space": True, "join": "separate"}, 1, [" ab cd[ ef]"]),
        ({"leading_space": True, "prefix": "xy ("}, 0, ["xy[ (a]", "xy (a[b]", "xy (ab[ cd]"]),
        ({"prefix": "Q:", "suffix": "zz"}, 0, ["Q:[ ab]", "Q: ab[ cd]"]),
        ({"prefix": "Q: ", "context": "item"}, 1, ["Q:[ ef]"]),
        ({"prefix": "Q:", "context": {"tokens": 1}}, 1, ["Q: cd[ ef]"]),
        ({"prefix": "Q:", "join": "separate"}, 1, ["Q:ab cd[ef]"]),
        ({"prefix": "Q:", "window": 3, "stride": 2}, 2, ["Q: ef[ gh]", "Q:[ ij]"]),
        ({"default_window": 3, "stride": 1}, 2, [" cd ef[ gh]", " ef gh[ ij]"]),
        ({"default_window": 1, "window": 3}, 1, ["ab cd[ ef]"]),
        ({"default_window": 1000}, 1, ["ab cd[ ef]"]),
        (
            {"suffix": "zz", "marks": True, "special_tokens": "read"},
            1,
            ["^ab cd[ ef]", "^ab cd ef zz[$]"],
        ),
        ({"suffix": "zz", "causal": False, "marks": True}, 1, ["^ab cd[ ef] zz$"]),
        ({"suffix": "zz", "causal": False, "lookahead": True}, 1, ["ab cd[ ef] gh ij zz"]),
    ],
)
def test_what_surrounds_the_text(reading, item, expected):
    assert sorted(seen(STORY, **reading)[0][item]) == sorted(expected)


def test_text_that_begins_with_a_capital_or_a_digit_gets_no_space():
    assert seen(stimuli_of(["Ab"], ["12"]), leading_space=True)[0] == [["[Ab]"], ["[12]"]]


def test_brainscore_keeps_trailing_spaces_and_closes_up_punctuation():
    stimuli = stimuli_of(["ab ", "cd ", " ", ", ef"])
    views, passes = seen(stimuli, join="brainscore", pooling="last")
    assert views == [["ab[ ]"], ["ab  cd[ ]"], ["ab  cd[ ]"], ["ab  cd,[ ef]"]]
    assert passes == 2


def test_prefixes_and_repeats_are_computed_once():
    assert seen(stimuli_of(["ab", "cd", "ef"], ["ab cd"], ["ab"]), join="brainscore")[1] == 1


def test_a_token_belongs_to_the_item_in_which_it_begins():
    items = (Item("do", 0, 1), Item("n't", 1, 4), Item("inside", 3, 4))
    views, _ = seen(Stimuli((Document("d", "dont", items),)), join="as-written")
    assert views == [["[do]"], ["do[nt]"], ["do[nt]"]]


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"window": 101}, "needs 1 to 100 tokens"),
        ({"window": 4, "stride": 5}, "would skip text"),
        ({"window": 2, "prefix": "xy zz"}, "needs 3 to 100 tokens. That counts the `prefix`"),
        ({"window": 1, "pooling": "mean-all"}, "Cut it with `item_tokens: 1`"),
        ({"causal": False, "lookahead": True, "pooling": "mean-all"}, "the same row"),
    ],
)
def test_impossible_windows_are_refused(reading, message):
    with pytest.raises(InputError, match=message):
        seen(STORY, **reading)


@given(
    sizes=st.lists(st.integers(1, 9), min_size=1, max_size=8),
    window=st.integers(1, 12),
    stride=st.integers(1, 12),
    causal=st.booleans(),
    lookahead=st.booleans(),
)
def test_every_token_is_read_once_with_enough_context(sizes, window, stride, causal, lookahead):
    stride = min(stride, window)
    numbers = iter(range(100))
    texts = [" ".join(f"{next(numbers):02}" for _ in range(size)) for size in sizes]
    options = {"window": window, "stride": stride, "lookahead": lookahead}
    views, _ = seen(stimuli_of(texts), causal=causal, **options)
    for text, own in zip(texts, views, strict=True):
        assert sorted(re.search(r"\[ ?(\d+)", view)[1] for view in own) == text.split()
        for view in own:
            tokens = [int(token) for token in re.findall(r"\d+", view)]
            assert tokens == list(range(tokens[0], tokens[0] + len(tokens)))
            assert len(tokens) <= window
            if causal:
                assert len(tokens) >= min(tokens[-1] + 1, window - stride + 1)
            elif not lookahead:
                assert tokens[-1] <= int(text.split()[-1])
