"""Scoring objects in memory: the same numbers as from files, no trace, and nothing stale."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from support.builders import LENGTH, SMALL, response_table, score, sentences
from support.grammar_files import write_pairs
from support.live import FEW, frame_entry, letters, network_entry
from support.stories import RATE, write_study

import harness
from harness import InputError
from harness.api import Feature, Model

MASKED, BARE = transformers.AutoModelForMaskedLM, transformers.AutoModel


def same_scores(found, expected, atol=1e-6):
    columns = ["target", "layer", "metric", "score", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(found.scores[columns], expected.scores[columns], atol=atol)


@pytest.mark.parametrize(
    ("family", "auto"),
    [("gpt2", transformers.AutoModelForCausalLM), ("llama", BARE), ("bert", MASKED)],
)
def test_a_network_and_a_frame_score_as_their_files_do(run, tiny, family, auto):
    live = harness.score(network_entry(tiny(family), auto), frame_entry(protocol="blocked-v2"))
    assert not list(Path().iterdir())
    response_table().to_csv("t.csv", index=False)
    table = {"use": "table", "path": "t.csv", "responses": "roi_*", "group": "passage"}
    table |= {"folds": FEW, "protocol": "blocked-v2"}
    same_scores(live, run([{"use": "hf", "checkpoint": tiny(family)}], [table]))


@pytest.mark.parametrize(
    ("family", "auto"), [("gpt2", transformers.AutoModelForCausalLM), ("bert", MASKED)]
)
def test_its_own_head_gives_surprisal_and_a_bare_network_has_none(tiny, family, auto):
    pairs, stored = {"use": "blimp", **write_pairs()}, {"use": "hf", "checkpoint": tiny(family)}
    same_scores(
        harness.score(network_entry(tiny(family), auto), pairs), harness.score(stored, pairs)
    )
    assert (
        harness.score(network_entry(tiny(family), BARE), pairs).cells[0].status == "not_applicable"
    )


def state_of(network):
    own = [
        {k: copy.copy(v) if isinstance(v, dict | set) else v for k, v in vars(m).items()}
        for m in network.modules()
    ]
    tensors = [(t.device, t.dtype, t.requires_grad, t.tolist()) for t in network.parameters()]
    return (
        own,
        tensors,
        network.config.to_dict(),
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"init": "untrained"},
        {"init": {"use": "gaussian", "base": "pretrained"}},
        {"intervene": [{"layers": 1, "units": [0]}]},
    ],
)
def test_the_network_comes_back_as_it_was(tiny, keys):
    entry = network_entry(tiny(), **keys)
    network, calls = entry["module"].train(), []
    network.transformer.h[1].eval()
    handle = network.transformer.h[0].register_forward_hook(lambda *_: calls.append(1))
    entry["tokenizer"].backend_tokenizer.enable_truncation(7)
    before = state_of(network)
    harness.fit(entry, frame_entry()).save("encoder")
    assert state_of(network) == before
    assert entry["tokenizer"].backend_tokenizer.truncation["max_length"] == 7
    handle.remove()
    assert not network.transformer.h[0]._forward_hooks and (calls or "init" in keys)
    ids = torch.tensor([[5, 6, 7]])
    network(ids, labels=ids).loss.backward()


def test_a_changed_object_is_never_served_old_results(run, tiny):
    entry, weight = network_entry(tiny(), layers=[2]), {"e": 1}

    class Counts(Model):
        def activations(self, request, context):
            return {"0": function(request.stimuli.texts)[:, None]}

    class Count(Feature):
        def values(self, stimuli):
            return function(stimuli.texts)

    def function(texts):
        return np.array([sum(w * text.count(k) for k, w in weight.items()) for text in texts])

    models = [entry, function, Counts(), {"name": "class", "use": Counts}]
    models.append({"use": "features", "features": [Count()]})
    frame = response_table()

    def scores():
        return [c.row("all", "best", "r").score for c in run(models, [frame_entry(frame)]).cells]

    first = scores()
    assert scores() == first and len(set(np.round(first[1:], 6))) == 1
    entry["module"].transformer.h[0].mlp.c_fc.weight.data *= -1
    weight["a"] = 3
    second = scores()
    frame.loc[0, "roi_a"] += 1
    assert (np.diff([first, second, scores()], axis=0) != 0).all()
    assert not list(Path("harness_cache_dir").rglob("*.npy"))


def test_arrays_with_word_times_score_as_their_files_do(run):
    files = write_study() | {"folds": FEW, "protocol": "blocked-v2", "aligned": True}
    words = pd.concat(pd.read_csv(f"words_{r}.csv").assign(run=r) for r in "123")
    arrays = {s: {r: np.load(f"{s}_{r}.npy") for r in "123"} for s in "ab"}
    before = set(Path().iterdir())
    live = harness.score(letters, files | {"words": words, "responses": arrays})
    assert set(Path().iterdir()) == before
    same_scores(live, run([letters], [files]))
    one = {"use": "timeseries", "words": "words_1.csv", "tr": 2, "folds": FEW}
    named = pd.DataFrame(arrays["a"]["1"], columns=files["regions"])
    assert score(harness.score(RATE, one | {"responses": named}), target="up") > 0.7
    with pytest.raises(InputError, match="3 runs, but beside the array some are missing"):
        harness.score(RATE, one | {"words": words, "responses": arrays["a"]["1"]})


def test_a_frame_is_read_as_a_file_is():
    frame = response_table().astype({"roi_b": "Float64", "passage": "category"})
    frame.loc[3, ["roi_a", "roi_b"]] = np.nan, pd.NA
    found = harness.score(LENGTH, frame_entry(frame.set_index("text")))
    assert "1 rows have no response" in repr(found)
    with pytest.raises(InputError, match="the data frame, row 2: 'text' is empty"):
        harness.score(LENGTH, frame_entry(frame.assign(text=frame.text.mask(frame.index == 2))))


def test_results_show_as_a_table_and_compare():
    results = harness.score([LENGTH | {"name": "<b>"}, letters], SMALL)
    shown = results._repr_html_()
    assert "<table" in shown and "&lt;b&gt;" in shown and "imulated" in shown
    assert results.compare("<b>", "letters")["p"].between(0, 1).all()


def test_activations_of_plain_texts(tiny):
    entry, texts = network_entry(tiny(), layers=[2]), sentences(3)
    found = harness.activations(entry, texts)
    for text, row in zip(texts, found["2"].values, strict=True):
        states = entry["module"](
            **entry["tokenizer"](text, return_tensors="pt"), output_hidden_states=True
        )
        np.testing.assert_allclose(row, states.hidden_states[2][0].mean(0).detach(), atol=1e-5)
    assert list(found["text"].values) == texts and not list(Path().iterdir())


def test_mistakes_are_named(tiny):
    entry = network_entry(tiny())
    for model, data, message in [
        (entry["module"], SMALL, "Give a network as"),
        (LENGTH, response_table(), "Give a data frame as"),
        ({"use": "hf", "module": entry["module"]}, SMALL, "tokenizer: This option is required"),
        (entry | {"dtype": "float16"}, SMALL, "Remove dtype"),
        (entry | {"module": torch.nn.Linear(1, 1)}, SMALL, "takes a transformers network"),
        (lambda texts: {"early": letters(texts)}, SMALL, "gives the layers early"),
        (LENGTH | {"save": ["weights"]}, SMALL, "needs `harness.run`"),
    ]:
        with pytest.raises(InputError, match=message):
            harness.score(model, data)
    with pytest.raises(InputError, match="jobs=1"):
        harness.run({"models": [entry], "benchmarks": [SMALL]}, jobs=2)
    with pytest.raises(ZeroDivisionError):
        harness.score(lambda _: 1 / 0, SMALL)


def trained(folder, callback_of):
    entry = network_entry(folder, layers=[3])
    rows = [{"input_ids": [5 + i, 6, 7, 8], "labels": [5 + i, 6, 7, 8]} for i in range(20)]
    settings = {"max_steps": 5, "learning_rate": 0.02, "per_device_train_batch_size": 4}
    settings |= {"save_strategy": "no", "use_cpu": True, "disable_tqdm": True, "report_to": []}
    arguments = transformers.TrainingArguments("trained", **settings)
    trainer = transformers.Trainer(
        entry["module"], arguments, train_dataset=rows, callbacks=callback_of(entry)
    )
    trainer.train()
    return entry, trainer


@pytest.mark.heavy
def test_a_callback_gives_a_learning_curve_and_leaves_the_training_alone(tiny):
    made = []

    def callback_of(entry):
        made.append(harness.prepare(entry, frame_entry()))
        return [made[0].callback(every=2)]

    (watched, trainer), (alone, _) = trained(tiny(), callback_of), trained(tiny(), lambda _: [])
    assert all(map(torch.equal, watched["module"].parameters(), alone["module"].parameters()))
    curve = made[0].curve.query("target == 'all' and layer == 'best' and metric == 'r'")
    assert curve.step.tolist() == [0, 2, 4, 5] and curve.score.is_unique
    assert curve.score.iloc[-1] == score(harness.score(alone, frame_entry()))
    assert trainer.state.log_history[0] == {"step": 0, "harness/hf/table/all": curve.score.iloc[0]}
    with pytest.raises(InputError, match="the network that this Trainer trains"):
        trained(tiny(), lambda _: [made[0].callback()])


def test_what_would_be_read_wrongly_is_refused(tiny):
    import peft

    entry = network_entry(tiny())
    prepared = harness.prepare(entry, SMALL)
    entry["tokenizer"].add_tokens(["zebra"])
    with pytest.raises(InputError, match="other tokens than when it was given"):
        prepared.score()
    config = peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM")
    with pytest.raises(InputError, match="learnt prompt"):
        harness.score(entry | {"module": peft.get_peft_model(entry["module"], config)}, SMALL)
    with pytest.raises(InputError, match="its own entry"):
        harness.score(entry | {"module": "{m}", "matrix": {"m": [entry["module"]]}}, SMALL)


def test_autocast_and_unused_columns_change_nothing(tiny):
    entry, frame = network_entry(tiny(), layers=[2]), response_table()
    with torch.autocast("cpu", torch.bfloat16):
        found = harness.score(entry, frame_entry(frame.assign(vectors=list(np.ones((48, 3))))))
    same_scores(found, harness.score(entry, frame_entry(frame)))


def test_an_encoder_without_its_decoder_has_an_untrained_twin(tiny):
    config = transformers.T5Config(
        vocab_size=500, d_model=8, d_kv=4, d_ff=8, num_layers=2, num_heads=2
    )
    entry = network_entry(tiny()) | {"module": transformers.T5EncoderModel(config)}
    own, twin = (harness.activations(e, ["A cat."]) for e in (entry, entry | {"init": "untrained"}))
    assert list(own) == list(twin) == ["0", "1", "2"] and not own.equals(twin)
