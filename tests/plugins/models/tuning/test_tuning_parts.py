"""The windows, tokens and optimiser of the `tuned` model."""

import numpy as np
import pytest
import torch
from harness_plugins.models.tuning import windows
from harness_plugins.models.tuning.encoder import Encoder, Weights
from harness_plugins.models.tuning.examples import _word_token, shuffled_blocks, tokenize
from harness_plugins.models.tuning.lessons import Holdout
from harness_plugins.models.tuning.optimizer import BertAdam, rate_factor
from hypothesis import given
from hypothesis import strategies as st
from support.builders import stimuli_of
from support.dataset_files import WEHBE, write_wehbe
from support.stories import tasks_of, write_meg, write_study

from harness.api import Model
from harness.data import overlap
from harness.suite.loading import load_suite


def test_the_window_rule_gives_the_papers_examples(real_data):
    marks = np.loadtxt(real_data("wehbe2014/fixation_items.txt"), dtype=int)
    write_wehbe("subject_1.mat", 4, marks=marks)
    [task] = tasks_of(WEHBE | {"full_windows": True})
    assert np.unique(task.extras["runs"], return_counts=True)[1].tolist() == [299, 308, 232, 329]
    found = windows.scored_windows(task, 10.1)
    assert np.bincount(found.stops - found.starts)[16:].tolist() == [1, 21, 140, 510, 496]


def items_of(task):
    return [(d.id, item.onset) for d in task.stimuli.documents for item in d.items]


def test_a_scan_sees_the_words_of_its_run_that_began_just_before_it():
    [task] = tasks_of(write_study(scans=24))
    found = windows.scored_windows(task, 6.0)
    for run, time, start, stop in zip(
        *task.extras.values(), found.starts, found.stops, strict=True
    ):
        wanted = [i for i, (r, t) in enumerate(items_of(task)) if r == run and time - 6 <= t < time]
        assert list(range(start, stop)) == wanted


def test_a_word_is_trained_on_in_about_five_windows_and_scored_without_later_words():
    [task] = tasks_of(write_meg())
    trained, scored = windows.sliding_windows(task, 10.1), windows.scored_windows(task, 10.1)
    counts = np.bincount(trained.rows, minlength=len(task.rows))
    assert counts.min() >= 1 and np.median(counts) == 5 and counts.max() <= 6
    assert ((trained.starts <= trained.words) & (trained.words < trained.stops)).all()
    assert [task.stimuli.ids[stop - 1] for stop in scored.stops] == list(task.rows)


@pytest.mark.parametrize("seconds", [4.0, 10.1])
def test_no_stage_trains_on_a_word_or_row_that_a_block_sets_aside(tiny, seconds):
    [task] = tasks_of(write_study(runs="1", scans=80) | {"folds": 3})
    [meg] = tasks_of(write_meg(runs=1, scans=80))
    model = Model.model_validate({"use": "tuned", "checkpoint": tiny("bert"), "window": seconds})
    inputs, onsets = model._schedule.inputs, np.array([onset for _, onset in items_of(task)])
    for split in task.splits:
        times = task.extras["times"][split.test]
        held = (onsets >= times[0] - seconds) & (onsets < times[-1])
        holdout = Holdout([task], task, split, inputs.scored(task).windows, inputs.trained)
        for each in (task, meg):
            kept = inputs.trained(each).windows.select(holdout.kept(each))
            seen = kept.items(len(onsets))
            assert not (seen & held).any() and seen.sum() > 0.8 * (~held).sum()
        assert set(holdout.kept(task)) <= set(split.train)


def test_shared_text_is_found_however_it_is_cut_and_spelled():
    passage = stimuli_of(["The dog barked.", "It didn't stop until the old man came home."])
    known = overlap.phrases([(passage, np.array([True, True]))])
    other = stimuli_of(
        ["the dog BARKED"],
        ["The dog barked twice."],
        "so it didnt stop until the old man came back".split(),
    )
    assert overlap.covered(other, known).tolist() == [True, False, False, *[True] * 8, False]


def test_a_words_token_is_its_longest_opening_piece_or_a_decoders_last():
    text, offsets = 'a "un-believably,', [(0, 1), (2, 3), (3, 5), (5, 6), (6, 9), (9, 16), (16, 17)]
    assert [_word_token(text, offsets, range(2, 17), causal) for causal in (False, True)] == [4, 5]


@pytest.mark.parametrize(
    ("family", "pooling"), [("bert", "first"), ("bert", "mean"), ("gpt2", "last")]
)
def test_a_heads_input_is_that_of_its_window_alone(tiny, family, pooling):
    architecture = Model.model_validate({"use": "hf", "checkpoint": tiny(family)})._architecture
    encoder, start = Encoder(architecture, "float32", "cpu"), Weights("")
    stimuli, module = stimuli_of(("the old dog saw a cat " * 9).split()), encoder.build(start)
    spans = windows.Windows(np.arange(4), np.array([0, 1, 0, 3]), np.array([6, 3, 54, 3]))
    inputs = tokenize(stimuli, spans, np.zeros((54, 0)), architecture.tokenizer)
    assert len(inputs.tokens[2]) == 32 and inputs.tokens[2][-4:] == inputs.tokens[0][-4:]
    for found, tokens in zip(encoder.frozen(start, inputs, pooling), inputs.tokens, strict=True):
        states = module(torch.tensor([tokens])).last_hidden_state[0]
        expected = {"first": states[0], "mean": states.mean(dim=0), "last": states[-1]}[pooling]
        assert torch.allclose(found, expected, atol=1e-5)


def test_the_optimiser_is_berts_and_skipping_unused_rows_changes_nothing():
    random = np.random.default_rng(0)
    theta, (m, v) = random.normal(size=(6, 3)), np.zeros((2, 6, 3))
    tensors = {name: torch.tensor(theta, dtype=torch.float32) for name in ("dense", "table")}
    optimizer = BertAdam(tensors, {"table": torch.tensor([1, 4])})
    for size in (0.01, 5, 0.1, 1e-6):
        gradient = size * random.normal(size=(6, 3)) * np.isin(range(6), [1, 4])[:, None]
        for tensor in tensors.values():
            tensor.grad = torch.tensor(gradient, dtype=torch.float32)
        optimizer.step(0.1)
        gradient /= max(np.linalg.norm(gradient), 1)
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        theta = theta - 0.1 * (m / (np.sqrt(v) + 1e-6) + 0.01 * theta)
    for tensor in tensors.values():
        assert tensor.numpy() == pytest.approx(theta, abs=1e-5)


def test_the_rate_warms_up_and_an_encoder_unfrozen_late_ends_at_a_third_of_its_peak():
    factors = [rate_factor(step, 30) for step in (0, 1, 3, 20, 30)]
    assert factors == pytest.approx([0, 1 / 3, 1, 0.37, 0], abs=0.001)


@given(st.integers(1, 12), st.integers(1, 40), st.integers(0, 99))
def test_shuffling_moves_every_row_and_keeps_blocks_whole(size, more, seed):
    count = 2 * size + more
    order = shuffled_blocks(count, size, seed)
    assert sorted(order) == list(range(count)) and (order != np.arange(count)).all()
    assert (np.diff(order)[order[1:] % size > 0] == 1).all()


@pytest.mark.parametrize("name", ["schwartz2019", "alice-tuning"])
def test_the_tuning_suites_are_valid(name):
    models = {entry.name: entry.plugin for entry in load_suite(name).models}
    frozen, tuned = models["frozen"].stages[0], models["fine-tuned"].stages[0]
    assert (frozen.head_epochs, frozen.full_epochs) == (tuned.head_epochs + tuned.full_epochs, 0)
