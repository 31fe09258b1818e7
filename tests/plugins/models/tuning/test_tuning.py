"""The `tuned` model, with tiny networks on simulated participants."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import yaml
from harness_plugins.models.tuning import training
from harness_suites import harness_suites
from safetensors.numpy import load_file
from support.builders import response_table, save_tiny_model, score, sentences
from support.dataset_files import write_wehbe
from support.stories import tasks_of, write_meg, write_study

import harness
from harness import InputError
from harness.extraction import cache
from harness.report.figures import drawing, layers
from harness.report.figures.layers import loss_figures

QUICK = {"head_epochs": 1, "full_epochs": 1, "learning_rate": 1e-2}
HALVES = {"folds": {"method": "contiguous", "count": 2, "inner": 2}}
TABLE = {"use": "table", "path": "t.csv", "responses": ["roi_*"], "simulated": True, **HALVES}


@pytest.fixture
def tuned(tiny):
    def entry(name="tuned", family="bert", **options):
        return {"name": name, "use": "tuned", "checkpoint": tiny(family), **QUICK, **options}

    return entry


@pytest.fixture
def table():
    frame = response_table(24).drop_duplicates("text")
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def trainings(monkeypatch):
    """Gets an entry for each stage that is really trained: its lessons."""
    seen, start = [], training.Trainer.__init__

    def counted(self, encoder, weights, lessons, *rest):
        seen.append(lessons)
        start(self, encoder, weights, lessons, *rest)

    monkeypatch.setattr(training.Trainer, "__init__", counted)
    return seen


def stored(label):
    """The tensors of the cached stages whose label has this text, in the order of the labels."""
    entries = sorted((e for e in cache.entries() if label in e.label), key=lambda e: e.label)
    assert entries
    return [load_file(file) for e in entries for file in sorted(e.folder.glob("*.safetensors"))]


def same(first, second):
    pairs = list(zip(first, second, strict=True))
    return all(a.keys() == b.keys() and all((a[k] == b[k]).all() for k in a) for a, b in pairs)


@pytest.mark.heavy
def test_all_five_schedules_run_and_share_their_stages(run, tuned, trainings):
    study, meg = write_study(scans=24) | {"simulated": True}, write_meg()
    words = {"word_head": {"features": ["char_count"]}}
    models = [
        tuned("vanilla", full_epochs=0),
        tuned("fine-tuned"),
        tuned("transfer", stages=[{"subjects": "a"}, {"full_epochs": 0}]),
        tuned("meg", stages=[{"data": meg, "batch_size": 64}, {}], **words),
        tuned("joint", stages=[{"subjects": "all", "data": meg, "batch_size": 64}], **words),
    ]
    results = run(models, [study])
    assert list(results.leaderboard["status"]) == ["ok"] * 5
    assert all(cell.arrays("task0/")["scores/r"].all() for cell in results.cells)
    heads = [[lesson.name for lesson in lessons] for lessons in trainings]
    each = [["a"], ["b"]]
    # The transfer's first stage is the fine-tuning on `a`, and MEG serves both subjects.
    assert heads == 9 * each + 3 * [["m+n"], *each] + 3 * [["a", "b", "m+n"]]

    for fmri, _, words in trainings[-3:]:
        runs = [{x.task.extras["runs"][row] for row in x.rows[0]} for x in (fmri, words)]
        assert {"zyx"[int(name) - 1] for name in runs[0]} == runs[1] and len(runs[0]) == 2

    cells = {cell.model: cell for cell in results.cells}
    losses = cells["transfer"].table("losses").query("fold == 0")
    assert losses[["stage", "head", "epoch", "full"]].to_numpy().tolist() == [
        [1, "a", 1, False],
        [1, "a", 2, True],
        [2, "a", 1, False],
        [2, "b", 1, False],
    ]
    assert "Stage 1 trained on a, whose own score is no transfer." in cells["transfer"].record.notes
    assert "Stage 1 trained on simulated data." in cells["meg"].record.notes
    assert cells["meg"].record.model.options["stages"][1]["full_epochs"] == 1
    panels = {f.model: f.figure for f in loss_figures(results, "timeseries")}["transfer"].axes
    assert [axes.get_title() for axes in panels] == ["Stage 1", "Stage 2"]

    key = cells["joint"].record.key
    np.save("meg-m-x.npy", -np.load("meg-m-x.npy"))
    assert run(models[-1:], [study]).cells[0].record.key != key


@pytest.mark.heavy
def test_tuning_beats_the_frozen_baseline_on_signal_and_finds_nothing_in_noise(run, tuned):
    texts = list(dict.fromkeys(sentences(260)))[:240]
    random = np.random.default_rng(0)
    signal = np.array([text.lower().split().count("the") for text in texts], float)
    columns = {f"noise{index}": random.normal(size=len(texts)) for index in range(8)}
    # In tesla, as MEG is: the unit of the responses must not matter.
    planted = 1e-13 * (50 + signal + 0.2 * random.normal(size=len(texts)))
    pd.DataFrame({"text": texts, "roi_signal": planted, **columns}).to_csv("t.csv", index=False)
    model = tuned(head_epochs=2, full_epochs=10, learning_rate=3e-3)
    frozen = tuned("frozen", head_epochs=12, full_epochs=0)
    results = run([model, frozen, model | {"name": "shuffled", "shuffle": 5}], [TABLE])
    assert score(results, model="tuned") > max(0.7, score(results, model="frozen") + 0.2)
    assert score(results, model="tuned", metric="r2") > 0.4
    assert score(results, model="shuffled", metric="r2") < 0.05
    noise = run([model], [TABLE | {"responses": ["noise*"]}], out="noise")
    assert score(noise) == pytest.approx(0, abs=0.06)


def test_changing_held_out_responses_changes_no_trained_weight(run, tuned):
    study, meg = write_study(scans=24), write_meg()
    model = tuned(stages=[{"data": meg, "batch_size": 64}, {"subjects": "all", "shuffle": 4}])

    def weights():
        shutil.rmtree(cache.cache_dir() / "activations", ignore_errors=True)
        results = run([model], [study])
        arrays = results.cells[0].arrays("task0/")
        fold = dict(zip(arrays["groups"], arrays["group_folds"], strict=True))
        return {name: stored(f"fold {fold[name] + 1}") for name in "12"}

    before = weights()
    for file in [*Path().glob("?_1.npy"), *Path().glob("meg-?-z.npy")]:
        np.save(file, np.random.default_rng(5).normal(size=np.load(file).shape))
    after = weights()
    assert same(before["1"], after["1"]) and not same(before["2"], after["2"])


@pytest.mark.parametrize("lora", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_killed_run_resumes_and_ends_with_the_same_weights(run, tuned, table, monkeypatch, lora):
    model = tuned(full_epochs=3, batch_size=4, lora=lora)
    whole = run([model], [TABLE], out="whole")
    expected = stored("stage")
    assert cache.prune(0)[0] == 2

    epochs, train = [], training.Trainer._epoch

    def killed(self, epoch):
        epochs.append(epoch)
        if len(epochs) == 8:
            raise KeyboardInterrupt
        train(self, epoch)

    monkeypatch.setattr(training.Trainer, "_epoch", killed)
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run([model], [TABLE])
    assert score(run([model], [TABLE])) == score(whole)
    assert epochs == [0, 1, 2, 3, 0, 1, 2, 3, 3] and same(stored("stage"), expected)

    damaged = next(cache.cache_dir().rglob("encoder.safetensors"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert score(run([model | {"keep_weights": False}], [TABLE], out="again")) == score(whole)
    assert len(epochs) == 13 and not list(cache.cache_dir().rglob("*.safetensors"))


def test_with_one_subject_joint_training_is_fine_tuning(run, tuned, table, trainings):
    results = run([tuned(), tuned("joint", stages=[{"subjects": "all"}])], [TABLE])
    assert score(results, model="joint") == score(results, model="tuned") != 0
    assert len(trainings) == 2


def test_seeds_differ_unless_a_stage_fixes_its_own(run, tuned, table, trainings):
    results = run([tuned(stages=[{"seed": 0}, {"full_epochs": 0}], seeds=[0, 1])], [TABLE])
    assert score(results, seed=0) != score(results, seed=1) and len(trainings) == 2 + 2 * 2


@pytest.mark.parametrize(
    "family",
    ["gpt2", *(pytest.param(f, marks=pytest.mark.slow) for f in ("bert", "albert", "llama"))],
)
def test_an_export_is_an_ordinary_checkpoint_that_knows_its_training_text(
    run, tuned, table, tiny, family
):
    run([tuned(family=family, export="saved")], [TABLE])
    folder = Path("saved/tuned-seed-0-on-table/fold-1")
    exported = transformers.AutoModel.from_pretrained(folder).state_dict()
    encoder = {k: v for k, v in stored("fold 1")[0].items() if not k.startswith("pooler")}
    assert all((exported[name].numpy() == values).all() for name, values in encoder.items())
    history = (folder / "tuned_on.json").read_text()
    assert json.loads(history)["stages"][0]["heads"][0]["rows"] == len(table) // 2
    assert not any(text in history for text in table.text)

    half = (len(table) + 1) // 2
    table[:half].to_csv("held.csv", index=False)
    table.assign(text=table.text.str.upper())[::-1].to_csv("seen.csv", index=False)
    benchmarks = [TABLE | {"name": n, "path": f"{n}.csv", "controls": []} for n in ("held", "seen")]
    model = {"use": "hf", "checkpoint": f"./{folder}", "layers": [3]}
    held, seen = (" ".join(c.record.notes) for c in run([model], benchmarks, out="probed").cells)
    assert "Leakage" not in held
    assert f"Leakage: this checkpoint was tuned on responses to {len(table) - half} of" in seen

    (folder / "tuned_on.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="written by a later version"):
        run([model], benchmarks, out="probed")


def test_the_first_format_of_an_exports_history_stays_readable(run, table, tiny):
    shutil.copytree(tiny(), "old")
    Path("old/tuned_on.json").write_text(
        '{"format": 1, "stages": [], "phrases": {"3": ["4d60fe7e953a76b4"]}}'
    )
    table.assign(text=["It's a Dog!", *table.text[1:]]).to_csv("t.csv", index=False)
    results = run([{"use": "hf", "checkpoint": "./old", "layers": [0]}], [TABLE | {"controls": []}])
    assert "tuned on responses to 1 of" in " ".join(results.cells[0].record.notes)


@pytest.mark.parametrize("family", ["gpt2", pytest.param("bert", marks=pytest.mark.slow)])
def test_lora_changes_only_linear_layers_and_by_a_low_rank(run, tuned, table, tiny, family):
    run([tuned(family=family, full_epochs=3, lora={"rank": 2})], [TABLE])
    before = transformers.AutoModel.from_pretrained(tiny(family)).state_dict()
    ranks = {
        name: np.linalg.matrix_rank(np.atleast_2d(values - before[name].numpy()), tol=1e-5)
        for name, values in stored("fold 1")[0].items()
        if not name.startswith("pooler")
    }
    linear = ("c_attn", "c_proj", "c_fc", "query", "key", "value", "dense")
    for name, rank in ranks.items():
        assert rank == 2 * name.endswith(tuple(f"{each}.weight" for each in linear)), name


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_word_head_learns_responses_to_words(run, tuned, family):
    meg = write_meg(scans=60)
    for file in Path().glob("megwords_*.csv"):  # The tiny tokenizers spell capitals out.
        file.write_text(file.read_text().lower())
    for file in Path().glob("meg-*.npy"):
        words = pd.read_csv(f"megwords_{file.stem[-1]}.csv").word
        np.save(file, 0.1 * np.load(file) + (words == "the").to_numpy()[:, None, None])
    model = tuned(family=family, full_epochs=6, window=2, stages=[{"subjects": "all"}])
    assert score(run([model], [meg])) > 0.8


def test_bfloat16_gives_nearly_the_same_losses(run, tuned, table):
    results = run([tuned(), tuned("half", precision="bfloat16")], [TABLE])
    full, half = (cell.table("losses")["loss"].to_numpy() for cell in results.cells)
    assert half == pytest.approx(full, rel=0.05) and (half != full).any()


def test_a_diverging_loss_fails_the_cell_and_says_what_to_change(tuned, table):
    suite = {"models": [tuned(learning_rate=100, full_epochs=4)], "benchmarks": [TABLE]}
    state = torch.get_rng_state()
    [cell] = harness.run(suite, out="out", progress=False).failed
    assert "Training diverged" in cell.record.error and "`learning_rate` (100)" in cell.record.error
    assert (torch.get_rng_state() == state).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stages": [{"subjects": ["a"]}]}, "last stage's heads are scored"),
        ({"stages": [{"subjects": ["c"]}, {}]}, "no subject 'c'"),
        ({"stages": [{"full_epoch": 1}]}, "full_epochs"),
        ({"head_epochs": 0, "full_epochs": 0}, "A stage needs"),
        ({"shuffle": 30}, "too few for `shuffle: 30`"),
        ({"head_input": "pooler"}, "no trained pooler"),
        ({"head_input": "first", "family": "gpt2"}, "first token sees no other"),
        ({"export": "words_1.csv"}, "is a file"),
        ({"word_head": {"tags": ["NOUN"]}}, "together"),
    ],
)
def test_bad_options_are_refused_before_any_training(run, tuned, trainings, options, message):
    with pytest.raises(InputError, match=message):
        run([tuned("first"), tuned(**options)], [write_study(scans=24)])
    assert not trainings


def test_shuffled_folds_leave_no_window_to_train_on(run, tuned):
    with pytest.raises(InputError, match="share words with held-out ones"):
        run([tuned()], [write_study(scans=24) | {"folds": {"method": "kfold", "count": 2}}])


@pytest.mark.slow
def test_the_published_suite_runs_on_simulated_files(run):
    suite = yaml.safe_load(harness_suites()["schwartz2019"].read_text().replace("~/wehbe2014", "."))
    write_wehbe("subject_1.mat", 4)
    write_wehbe("subject_2.mat", 4)

    [task] = tasks_of({"use": "wehbe2014", "path": "."})
    Path("meg").mkdir()
    for story_run in task.stimuli.documents:
        times = [(item.onset, 0.5) for item in story_run.items]
        words = pd.DataFrame(times, columns=["onset", "duration"]).assign(word=story_run.parts)
        words.to_csv(f"meg/words_run-{story_run.id}.csv", index=False)
        noise = np.random.default_rng(0).normal(size=(len(words), 2, 2))
        np.save(f"meg/A_run-{story_run.id}.npy", noise)
    save_tiny_model("bert", "pooled", max_position_embeddings=64)
    transformers.AutoModel.from_pretrained("pooled").save_pretrained("pooled")
    for model in suite["models"]:
        model |= {"checkpoint": "./pooled", "seeds": [0]}
        tagger = {"use": "pos12", "corpus": "simulated"}
        features = ["word_length", {"use": "unigram", "corpus": "simulated"}]
        model["word_head"] = {"features": features, "tagger": tagger, "tags": ["NOUN", "VERB"]}
        for part in (model, *model.get("stages", ())):
            part |= {
                key: min(part[key], 1) for key in ("head_epochs", "full_epochs") if key in part
            }
    del suite["benchmarks"][0]["examples"]
    suite["compare"][0]["regions"] = ["Temporal_Mid_*"]
    assert list(run(**suite).leaderboard["status"]) == ["ok"] * 8


def test_losses_are_drawn_for_more_heads_than_there_are_colours():
    losses = pd.DataFrame({"stage": 1, "head": np.repeat(range(27), 2), "epoch": [1, 2] * 27})
    assert drawing.encoded(layers._losses(losses.assign(loss=1.0), "Losses"), "svg")
