"""The probe and selectivity benchmarks, on units whose content is known."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from support.builders import score
from support.corpus_files import GOLD

from harness.api import Context, InputError, Model, Request
from harness.plan.cells import load_benchmark
from harness.report.figures import drawing
from harness.report.figures.declared import cell_figures, declared_figures
from harness.report.figures.layers import layer_figures
from harness.suite.loading import load_suite

PLANTED = '''
import numpy as np
from harness import hookimpl
from harness.api import Model


class Planted(Model):
    """Layer 0 is noise. Layer 1 adds the tag to units 0 to 5, and the word "the" to unit 6."""

    def layer_names(self):
        return ["0", "1"]

    def activations(self, request, context):
        known = request.stimuli.annotations
        noise = np.random.default_rng(0).normal(size=(len(request.stimuli), 20))
        signal = np.zeros_like(noise)
        signal[:, :6] = np.array(known["corpus.penn"])[:, None] == "NN VBD IN DT JJ RB".split()
        signal[:, 6] = np.char.lower(known["corpus.word"]) == "the"
        return {"0": noise, "1": noise + 30 * signal}


@hookimpl
def harness_models():
    return {"planted": Planted}
'''
WORDS = {"corpus": "simulated", "sentences": 150, "skip": 10}
PROBE = {"use": "probe", **WORDS, "targets": ["pos12", "word_length"], "offsets": [0]}
UNITS = {"use": "selectivity", "corpus": "simulated", "skip": 10, "samples": [60, 20, 20]}


@pytest.fixture(autouse=True)
def without_reports(monkeypatch):
    monkeypatch.setattr("harness.runner.publish", lambda *_: None)


@pytest.fixture
def planted(run, tmp_path):
    (tmp_path / "planted.py").write_text(PLANTED)
    return lambda *benchmarks: run(["planted"], list(benchmarks), plugins=["planted.py"])


def loaded(entry):
    suite = load_suite({"models": ["random_embedding"], "benchmarks": [entry]})
    return load_benchmark(suite.benchmarks[0])


def by_row(task, name):
    column = dict(zip(task.stimuli.ids, task.stimuli.annotations[f"corpus.{name}"], strict=True))
    return lambda rows: [column[row] for row in rows]


def test_the_default_is_27_targets_on_one_set_of_rows():
    numbers, classes = loaded({"use": "probe", **WORDS}).tasks
    assert (len(numbers.targets), len(classes.targets)) == (9, 18)
    assert numbers.rows == classes.rows and numbers.folds == classes.folds
    assert numbers.rows[0] == "w10" and numbers.rows[-1] == numbers.stimuli.ids[-2]
    assert numbers.targets.ids[:3] == ["unigram-1", "unigram", "unigram+1"]
    previous, current, following = numbers.targets.values.T[:3]
    assert (previous[1:] == current[:-1]).all() and (following[:-1] == current[1:]).all()


def test_ngrams_are_counted_in_the_whole_corpus_whatever_is_probed():
    few, more = (
        loaded(PROBE | {"targets": ["bigram"], "sentences": n}).tasks[0].targets.values
        for n in (20, 40)
    )
    assert (few == more[: len(few)]).all()


def test_a_probe_finds_a_planted_tag_and_nothing_in_noise(planted):
    results = planted(PROBE | {"identity": True, "control_task": True})

    def tag(layer, metric):
        return score(results, target="pos12", layer=layer, metric=metric)

    assert tag("1", "accuracy") == tag("best", "accuracy") > 0.85
    assert tag("0", "accuracy") == pytest.approx(tag("0", "accuracy_chance"), abs=0.05)
    assert tag("1", "accuracy_control") < 0.7
    assert tag("0", "accuracy_identity") > 0.98
    assert abs(score(results, target="word_length", layer="0")) < 0.1
    assert score(results, target="word_length", metric="r_identity") > 0.95
    record = results.cells[0].record
    assert record.benchmark.simulated and len(record.targets["pos12"].scores["1"]) == 5


def test_baselines_equal_a_count_by_hand():
    benchmark = loaded(PROBE | {"targets": ["pos12"], "offsets": [1], "identity": True})
    [task], [metric] = benchmark.tasks, benchmark.metrics
    split, words = task.splits[1], np.array(by_row(task, "word")(task.rows))
    labels = task.targets.values[:, 0]
    overall = np.bincount(labels[split.train])
    guesses = []
    for word in words[split.test]:
        counts = np.bincount(
            labels[split.train][words[split.train] == word], minlength=len(overall)
        )
        guesses.append(max(range(len(overall)), key=lambda c: (counts[c], overall[c], c)))
    values = metric.score(np.zeros((len(words), 1)), task, split, Context()).values
    assert values["accuracy_identity"] == np.mean(guesses == labels[split.test])
    assert values["accuracy_chance"] == np.mean(labels[split.test] == overall.argmax())


def test_control_labels_follow_the_word_type_and_the_seed():
    first, second = (
        loaded(PROBE | {"control_task": True, "seed": seed}).tasks[0] for seed in (0, 1)
    )
    words, control = by_row(first, "word")(first.rows), first.extras["control"]["pos12"]
    assert len(set(zip(words, control, strict=True))) == len(set(words))
    assert (control != second.extras["control"]["pos12"]).any()


@pytest.mark.parametrize(("hold_out", "unit"), [("documents", "document"), ("word-types", "word")])
def test_folds_can_hold_out_documents_or_word_types(hold_out, unit):
    for task in loaded(PROBE | {"hold_out": hold_out}).tasks:
        assert sorted(row for fold in task.folds for row in fold.test) == sorted(task.rows)
        for fold in task.folds:
            train, test = (
                {u.lower() for u in by_row(task, unit)(r)} for r in (fold.train, fold.test)
            )
            assert not train & test


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_published_recipe_equals_scikit_learn(run):
    entry = PROBE | {"targets": ["tree_depth"], "protocol": "ware2024", "metric": "saga"}
    results = run(["random_embedding"], [entry])
    [task] = loaded(entry).tasks
    model = Model.model_validate("random_embedding")
    x = task.features(model.activations(Request(task.stimuli), Context())["0"])
    saga = LogisticRegression(l1_ratio=1, solver="saga", tol=0.1, random_state=0)
    expected = cross_val_score(saga, x, task.targets.values[:, 0], cv=StratifiedKFold(5))
    assert results.cells[0].record.targets["tree_depth"].scores["0"] == pytest.approx(
        expected, abs=1e-6
    )


def test_rare_classes_and_unparsed_sentences_are_noted(run):
    parsed = GOLD[: GOLD.index("\n\n") + 2]
    Path("a.gold_conll").write_text(parsed * 20 + GOLD + parsed.replace("VBP", "MD") * 2)
    entry = PROBE | {"corpus": "a.gold_conll", "targets": ["pos51", "tree_depth"]}
    record = run(["random_embedding"], [entry]).cells[0].record
    notes = " ".join(record.notes)
    assert "Left out 2 of 61 words" in notes and "a.gold_conll, line 106" in notes
    assert "fewer words than there are folds: MD (2)" in notes


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (PROBE | {"corpus": "a.txt", "skip": 0}, "a.txt, line 1: 'Just' has no Penn or UPOS tag"),
        (PROBE | {"skip": 9999}, "Lower `skip`"),
        (PROBE | {"metric": "ridge"}, "with `regression`"),
        (PROBE | {"regression": "logistic"}, "predicts numbers"),
        (PROBE | {"targets": ["pos7", "pos7"]}, "pos7 may be listed only once"),
        (PROBE | {"targets": ["word_count"]}, "the same for every word"),
        (PROBE | {"protocol": "ware2024", "hold_out": "documents"}, "stratified folds"),
        (PROBE | {"hold_out": "documents", "folds": {"method": "kfold"}}, "cannot hold out"),
        (UNITS | {"samples": [200, 100, 75]}, r"needs 375 words.*adverb 160, adposition 420"),
        (UNITS | {"types": 20}, "needs 20 word types.*determiner 5"),
        (UNITS | {"without_commonest": 5}, "beside its 5 commonest.*determiner 0"),
        (UNITS | {"samples": [5, 0, 0]}, "no rank-sum test can reach p < 0.001"),
        (UNITS | {"classes": ["noun", "verbs"]}, "Did you mean 'verb'"),
        (UNITS | {"feature": "unigram"}, "needs classes"),
        (UNITS | {"folds": 3}, "Remove `folds`"),
        ({"use": "simulated", "metric": "logistic"}, "has fractions"),
        ({"use": "simulated", "metric": "rank_sum"}, "`selectivity` benchmark"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_extraction(entry, message):
    Path("a.txt").write_text("Just some plain words.")
    with pytest.raises(InputError, match=message):
        _ = loaded(entry).tasks


def test_selectivity_extracts_only_its_disjoint_samples():
    [task] = loaded(UNITS).tasks
    rows = np.hstack(list(task.extras["samples"].values()))
    assert sorted(rows.ravel()) == list(range(len(task.stimuli))) == list(range(600))
    assert all(task.targets.values[own, index].all() for index, own in enumerate(rows))
    assert task.targets.ids == "noun verb adposition determiner adjective adverb".split()


def test_the_word_type_controls_tell_a_unit_for_the_from_one_for_determiners(planted):
    determiners = ["the"] * 12 + "a an this that each every some any no either another".split()
    trees = [f"(NP (DT {determiners[i % 23]}) (NN thing{i % 50}))" for i in range(400)]
    Path("a.mrg").write_text("\n".join(trees))
    controls = {"types": 12, "without_commonest": 1, "samples": [150, 100, 100]}
    results = planted(UNITS | controls | {"corpus": "a.mrg"})
    units = results.cells[0].table("units").query("layer == '1' and selective")
    assert units[["unit", "class"]].to_numpy().tolist() == [
        [0, "noun"],
        [3, "determiner"],
        [6, "determiner"],
    ]
    expected = {"": 2, "_validation": 2, "_test": 2, "_uncommon": 1, "_types": 1}
    for suffix, count in expected.items():
        metric = f"selective_fraction{suffix}"
        assert score(results, target="determiner", layer="1", metric=metric) == count / 20
        assert score(results, target="determiner", layer="0", metric=metric) == 0
    assert score(results, layer="1", metric="selective_fraction") == pytest.approx(3 / 20)


def test_both_benchmarks_run_on_language_models_and_draw_their_figures(run, tiny):
    models = [
        {"name": n, "use": "hf", "checkpoint": tiny(n), "layers": [0, 3]} for n in ("gpt2", "bert")
    ]
    short = {"sentences": 40, "skip": 0}
    probe = PROBE | short | {"offsets": [0, 1], "identity": True, "control_task": True}
    units = UNITS | short | {"feature": "pos51", "classes": ["NN", "DT"], "samples": [30, 0, 10]}
    results = run(models, [probe, units])
    with drawing.styled():
        drawn = {p.name: p for p in declared_figures(results, "selectivity")}
        drawn |= {p.name: p for p in cell_figures(results, "selectivity", "bert")}
        grid = next(declared_figures(results, "probe")).figure
        again = {p.name: p for p in declared_figures(results, "selectivity")}
        assert drawing.encoded(drawn["tags"].figure) == drawing.encoded(again["tags"].figure)
    assert [each.name for each in layer_figures(results, "selectivity")] == ["layers"]
    assert list(drawn) == ["commonest", "tags", "selective-bert", "held-out-bert"]
    assert [axes.get_title() for axes in grid.axes] == [
        *("pos12", "pos12+1", "word_length", "word_length+1")
    ]
    shown = drawn["selective-bert"].figure.axes[0].collections[0].get_array()[1, 1]
    share = score(results, model="bert", target="DT", layer="3", metric="selective_fraction")
    assert shown == pytest.approx(100 * share)
    curve = grid.axes[1].lines[0].get_ydata()
    assert curve[1] == score(results, model="gpt2", target="pos12+1", layer="3", metric="accuracy")


@pytest.mark.parametrize(("name", "count"), [("ware2024", 21), ("ware2024-open", 7)])
def test_the_study_s_suites_are_valid(name, count):
    networks = [model for model in load_suite(name).models if model.plugin.use == "hf"]
    assert sum(len(model.seeds) for model in networks) == count
