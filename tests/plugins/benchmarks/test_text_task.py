"""`text_task` on local files of generated sentences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.metrics.classes import RidgeClassifier
from sklearn import linear_model, metrics, pipeline, preprocessing
from support.builders import score, sentences
from support.stories import tasks_of, values_of

from harness import InputError
from harness.api import Context

FILES = {"use": "text_task", "train": "train.csv", "test": "dev.csv", "simulated": True}


@pytest.fixture
def splits():
    texts = list(dict.fromkeys(sentences(220)))[:200]
    counts = [text.lower().split().count("the") for text in texts]
    rows = pd.DataFrame({"sentence": texts, "other": "NA", "count": counts})
    rows["label"] = np.where(rows["count"] > np.median(counts), "many", "few")
    parts = {"train": rows[:140], "dev": rows[140:]}
    for name, part in parts.items():
        part.to_csv(f"{name}.csv", index=False)
    return parts


@pytest.mark.parametrize("classes", [2, 4])
def test_the_classifier_and_its_scores_are_scikit_learns(splits, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 6))
    y = (x[:, :classes] + random.normal(size=(200, classes))).argmax(axis=1)
    for name, part in splits.items():
        part.assign(label=y[part.index]).to_csv(f"{name}.csv", index=False)
    [task] = tasks_of(FILES)
    metric = RidgeClassifier()
    found = metric.score(x, task, task.splits[0], Context()).values
    theirs = linear_model.RidgeClassifierCV(alphas=metric.alphas)
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), theirs).fit(x[:140], y[:140])
    pair = y[140:], model.predict(x[140:])
    assert {name: values.mean() for name, values in found.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(*pair),
            "accuracy_chance": np.mean(y[140:] == np.bincount(y[:140]).argmax()),
            "matthews": metrics.matthews_corrcoef(*pair),
            "f1": metrics.f1_score(*pair, average="binary" if classes == 2 else "macro"),
        }
    )


@pytest.mark.heavy
def test_a_task_is_read_out_from_layers_or_tuned_on(run, splits, tiny):
    training = {"head_epochs": 0, "full_epochs": 10, "learning_rate": 3e-3, "head_input": "mean"}
    models = [
        {"use": "hf", "checkpoint": tiny("bert"), "layers": [0, 1]},
        {"use": "tuned", "checkpoint": tiny("bert"), **training},
    ]
    numbers = FILES | {"name": "numbers", "label": "count", "task": "regression"}
    results = run(models, [FILES, numbers])
    for model in ("hf", "tuned"):
        accuracy, chance = (
            score(results, model=model, benchmark="text_task", metric=name)
            for name in ("accuracy", "accuracy_chance")
        )
        assert accuracy > chance and score(results, model=model, benchmark="numbers") > 0.5


def test_json_lines_and_a_dataset_folder_give_what_tables_give(splits, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    Path("folder").mkdir()
    splits["train"].to_parquet("folder/train.parquet", index=False)
    splits["dev"].to_parquet("folder/validation.parquet", index=False)
    splits["train"].to_json("train.jsonl", orient="records", lines=True)
    pair = {"text": ["sentence", "other"]}
    [expected] = tasks_of(FILES | pair)
    assert expected.stimuli.texts[0] == splits["train"].sentence[0] + " NA"
    folder = {"use": "text_task", "dataset": "folder"}
    for entry in (FILES | {"train": "train.jsonl"}, folder):
        assert tasks_of(entry | pair)[0].fingerprint() == expected.fingerprint()
    with pytest.raises(InputError, match=r"cannot load it .*validation"):
        tasks_of(folder | {"test": "valid"})
    with pytest.raises(InputError, match="no column 'sentences'"):
        tasks_of(folder | {"text": "sentences"})


def test_a_class_is_the_same_however_it_was_typed(splits):
    spellings = ["1", "1.0", "Yes", "YES"]
    for name, part in splits.items():
        part.assign(label=spellings * (len(part) // 4)).to_csv(f"{name}.csv", index=False)
    assert tasks_of(FILES)[0].targets.ids == ["1", "yes"]


def test_a_sample_keeps_each_texts_label_and_repeats_are_flagged(splits):
    pd.concat([splits["dev"], splits["train"]]).to_csv("dev.csv", index=False)
    [task] = tasks_of(FILES | {"max_train": 50})
    label = dict(pd.concat(splits.values())[["sentence", "label"]].to_numpy())
    found = np.array(task.targets.ids)[values_of(task).argmax(axis=1)]
    assert found.tolist() == [label[text] for text in task.stimuli.texts]
    assert list(task.notes) == [
        "Trained on 50 of the 140 rows (`max_train`).",
        "Leakage: 50 of the 200 test texts are trained on.",
    ]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (-1, {}, "dev.csv, line 2: no training row has the class '-1'"),
        (-1, {"train": "dev.csv", "task": "regression"}, "'label' is always -1"),
        ("", {}, "line 2: 'label' is empty"),
        ("few", {"label": "other"}, "has 1 classes"),
        ("few", {"folds": 5}, "make one fold"),
        ("few", {"test": "validation"}, "no such file"),
        ("few", {"significance": 99}, "neither"),
    ],
)
def test_bad_input_is_refused(splits, labels, options, message):
    splits["dev"].assign(label=labels).to_csv("dev.csv", index=False)
    with pytest.raises(InputError, match=message):
        tasks_of(FILES | options)
