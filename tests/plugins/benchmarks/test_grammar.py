"""`syntaxgym` and `blimp`, against a plain loop over sentences and on the published files."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from harness_plugins.models.hf.architecture import Architecture
from scipy.stats import binom, binomtest
from support.builders import LENGTH, tiny_tokenizer
from support.families import save_family
from support.grammar_files import FORMULA, pairs, suite, write, write_pairs, write_suites
from support.stories import tasks_of

from harness import InputError
from harness.records.statistics import GroupScores, interval


def accuracies(results, benchmark=None):
    rows = results.scores.query("metric == 'accuracy'")
    return (rows[rows.benchmark == benchmark] if benchmark else rows).set_index("target")


@pytest.fixture(scope="module")
def bits(tiny):
    """A text's surprisal after `start`, by transformers alone."""
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny()).requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny())

    def bits(text, start):
        ids = torch.tensor([[*start, *tokenizer(text).input_ids]])
        return model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) / math.log(2)

    return bits


@pytest.mark.parametrize("protocol", ["surprisal", "brainscore"])
def test_suites_phenomena_and_the_mean_agree_with_a_plain_loop(run, tiny, bits, protocol):
    entry = {"use": "syntaxgym", "protocol": protocol, **write_suites()}
    results, right = run([{"use": "hf", "checkpoint": tiny()}], [entry]), {}

    def middle(condition):
        first, *rest = [region["content"] for region in condition["regions"][:3]]
        rest = [text if protocol == "brainscore" else text.strip() for text in rest if text]
        start = () if protocol == "brainscore" else (2,)
        return bits(" ".join([first, *rest]).replace(" ,", ","), start) - bits(first, start)

    for name in ["mvrr", "npz_obj", *["nn-nv-rpl"] * (protocol != "brainscore")]:
        items = json.loads(Path(f"suites/{name}.json").read_text())["items"]
        right[name] = [middle(a) < middle(b) for a, b in (item["conditions"] for item in items)]
    table = results.cells[0].table("items")
    assert table.groupby("task")["right"].agg(list).to_dict() == right
    means = {name: np.mean(own) for name, own in right.items()}
    means |= {"all": np.mean([*means.values()])}
    means |= {"garden_path_effects": (means["mvrr"] + means["npz_obj"]) / 2}
    assert 0 < means["all"] < 1
    assert accuracies(results).score.to_dict() == pytest.approx(means)


@pytest.mark.figures
def test_pairs_agree_with_a_plain_loop_and_have_wilsons_interval(run, tiny, bits):
    models = [{"use": "hf", "checkpoint": tiny()}, LENGTH]
    results = run(models, [{"use": "blimp", "pairs": 7, **write_pairs()}])
    found = accuracies(results)
    assert list(found.index) == ["all", "first", "second", "third", "order", "lone"]
    for name, rows in (("first", pairs()[:7]), ("second", pairs(count=5, seed=1))):
        right = sum(
            bits(row["sentence_good"], [2]) < bits(row["sentence_bad"], [2]) for row in rows
        )
        ends = binomtest(right, len(rows)).proportion_ci(method="wilson")
        assert [*found.loc[name, ["score", "ci_low", "ci_high"]]] == pytest.approx(
            [right / len(rows), *ends]
        )
    board = results.leaderboard
    assert list(board.status) == ["ok", "not_applicable"]
    assert board.ci_low[0] == pytest.approx(found.ci_low["all"])
    assert (board.baseline[0], board["flags"][0]) == (0.5, "not the official data")
    page = Path("out/pages/benchmark-blimp.html").read_text()
    assert "We scored 19 pairs in 3 paradigms." in page
    assert all(f"figures/blimp.{name}.png" in page for name in ("paradigm", "phenomenon"))


@pytest.mark.parametrize("true", [0.05, 0.5, 0.9, 0.98])
def test_the_interval_of_19_items_covers_even_an_extreme_accuracy(true):
    counts, weights = np.arange(20), np.full((1, 19), 1 / 19)
    low, high = interval(counts / 19, GroupScores(weights, weights, proportion=True))
    assert binom.pmf(counts, 19, true)[(low <= true) & (true <= high)].sum() > 0.92


def test_the_interval_of_unequal_suites_covers_their_mean():
    random, sizes, true = np.random.default_rng(0), np.array([5, 19, 40]), [0.5, 0.4, 0.9]
    weights = np.repeat(1 / sizes / 3, sizes)[None]
    means = (random.binomial(sizes, true, (4000, 3)) / sizes).mean(axis=1)
    low, high = interval(means, GroupScores(weights, weights, proportion=True))
    assert 0.94 < np.mean((low <= 0.6) & (high >= 0.6)) < 0.99


def test_planted_knowledge_is_found_and_compared_item_by_item(run):
    Path("lengths.py").write_text(
        "import numpy as np\nfrom harness.api import Model, hookimpl\n"
        "class Lengths(Model):\n"
        "    sign: int\n"
        "    def outputs(self): return ['surprisal']\n"
        "    def activations(self, request, context):\n"
        "        lengths = np.array([[len(text)] for text in request.stimuli.texts])\n"
        "        return {'surprisal': self.sign * lengths}\n"
        "@hookimpl\ndef harness_models(): return {'lengths': Lengths}\n"
    )
    rows = [("Short.", "Longer.")] * 15 + [("Longer.", "Short.")] * 4 + [("Same.", "Same.")]
    pd.DataFrame(rows, columns=["good", "bad"]).to_csv("mine.csv", index=False)
    models = [{"name": n, "use": "lengths", "sign": s} for n, s in (("knows", 1), ("errs", -1))]
    expect = [{"model": "knows", "benchmark": "blimp", "target": "mine", "score": 0.75}]
    results = run(
        *(models, [{"use": "blimp", "path": "mine.csv"}]),
        plugins=["lengths.py"],
        expect=[expect[0] | {"tolerance": 1e-9}],
    )
    assert not results.misses
    assert "count as wrong: mine.20." in results.cells[0].record.notes[0]
    [row] = results.compare("knows", "errs").itertuples()
    half = 2.093 * np.std([1] * 15 + [-1] * 4 + [0], ddof=1) / math.sqrt(20)
    assert (row.difference, row.ci_low) == pytest.approx((0.55, 0.55 - half), abs=1e-4)
    assert row.p == pytest.approx(binomtest(15, 19).pvalue, abs=0.005)


def test_a_masked_model_is_scored_by_pseudo_log_likelihood(run, tiny):
    whole, tokenizer = save_family("bert", "model"), tiny_tokenizer("wordpiece")
    tokenizer.mask_token = "<unk>"
    tokenizer.save_pretrained("model")

    def likelihood(text):
        ids = torch.tensor(tokenizer(text).input_ids)
        copies = ids.repeat(len(ids), 1).fill_diagonal_(tokenizer.mask_token_id)
        return (
            whole(copies).logits.log_softmax(2)[range(len(ids)), range(len(ids)), ids][1:-1].sum()
        )

    models = [{"use": "hf", "checkpoint": "./model"}]
    benchmarks = [{"use": "blimp", "path": write("own.jsonl", pairs(count=16))}]
    results = run(models, [*benchmarks, {"use": "perplexity", "corpus": "simulated"}])
    right = [
        likelihood(p["sentence_good"]) > likelihood(p["sentence_bad"]) for p in pairs(count=16)
    ]
    cell, perplexity = results.cells
    assert list(cell.table("items")["right"]) == right
    assert "pseudo-log-likelihood" in cell.record.notes[-1]
    assert perplexity.status == "not_applicable"


@pytest.mark.parametrize("use", ["syntaxgym", "blimp"])
@pytest.mark.parametrize(
    ("name", "columns", "options"),
    [
        ("own.csv", ["good", "bad"], {}),
        ("own.tsv", ["Grammatical", "Ungrammatical"], {}),
        ("own.xlsx", ["sentence_good", "sentence_bad"], {}),
        ("own.json", ["acceptable", "unacceptable"], {}),
        ("own.csv", ["A", "B"], {"good": "a", "bad": "b"}),
    ],
)
def test_a_table_of_two_columns_is_read_as_json_lines_are(use, name, columns, options):
    rows = [*pairs(), {"sentence_good": 'She said "no, thanks".', "sentence_bad": "NA"}]
    frame = pd.DataFrame(rows).iloc[:, :2]
    write("own.jsonl", frame.to_dict("records"))
    frame = frame.set_axis(columns, axis=1).iloc[:, ::-1]
    if name.endswith("json"):
        frame.to_json(name, orient="records")
    elif name.endswith("xlsx"):
        frame.to_excel(name, index=False)
    else:
        frame.to_csv(name, index=False, sep="\t" if name.endswith("tsv") else ",")
    [task] = tasks_of({"use": use, "path": name, **options})
    assert task.fingerprint() == tasks_of({"use": use, "path": "own.jsonl"})[0].fingerprint()
    assert task.stimuli.texts[-2:] == ('She said "no, thanks".', "NA")


def test_regions_are_summed_in_order_whatever_the_files_order():
    data = suite(count=2, formulas=["(*;%same%) > (2;%same%) + (2;%other%)"])
    data["items"][0]["conditions"][0]["regions"].reverse()
    [task] = tasks_of({"use": "syntaxgym", "path": write("own.json", data)})
    first, second = task.stimuli.documents[:2]
    assert re.fullmatch(r"\w+( \w+)+\.", first.text)
    assert re.fullmatch(r"\w+ \w+,( \w+)+\.", second.text)
    values = 2.0 ** np.arange(len(task.stimuli))[:, None]
    assert task.features(values)[0].tolist() == [1 + 2 + 4, 0, 16]


def broken(change):
    data = suite(formulas=[FORMULA, FORMULA])
    change(data, data["items"][2]["conditions"])
    return data


FAULTS = {
    "prediction 2: at character 11": lambda s, _: s["predictions"][1].update(formula="(1;%a%) > x"),
    "item 3: there is no condition 'other', which prediction 1": lambda _, c: c.pop(),
    "item 3, condition 'same': there is no region 2": lambda _, c: c[0]["regions"].pop(1),
    "item 3: condition 'same' is there twice": lambda _, c: c.append(c[0]),
    "region 1 is there twice": lambda _, c: c[0]["regions"][1].update(region_number=1),
    "item 1 is there twice": lambda s, _: s["items"][1].update(item_number=1),
    "every region is empty": lambda _, c: [r.update(content=" ") for r in c[0]["regions"]],
    "'items' > entry 3 > 'conditions' > entry 2 > 'regions': It is missing": (
        lambda _, c: c[1].pop("regions")
    ),
    "'meta' > 'metric': Input should be 'sum'": lambda s, _: s["meta"].update(metric="mean"),
    "'predictions': List should have at least 1": lambda s, _: s.update(predictions=[]),
    "'all' names the overall score": lambda s, _: s["meta"].update(name="all"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_suite_exits_2_before_a_model_loads(
    command, suite_file, tiny, monkeypatch, message
):
    monkeypatch.delattr(Architecture, "__init__")
    entry = {"use": "syntaxgym", "path": write("mine.json", broken(FAULTS[message]))}
    status, _, error = command("run", suite_file([{"use": "hf", "checkpoint": tiny()}], [entry]))
    assert status == 2
    assert "mine.json" in error
    assert message in " ".join(error.split())


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.csv", "good,bad\nx,y\nx,\n", {}, "a.csv, line 3: 'bad' is empty"),
        ("a.csv", "good,bad\nx, so,y\n", {}, "a.csv, line 2: 3 cells"),
        ("a.csv", "He ran.,He run.\nx,y\n", {}, "a.csv: .* with `good` and `bad`"),
        ("a.csv", "good,bad,suite,phenomenon\nx,y,s,p\nx,y,s,q\n", {}, "line 3: 's' belongs"),
        ("a.csv", "good,bad,suite,phenomenon\nx,y,s,s\nx,y,t,s\n", {}, "'s' names both"),
        ("a.csv", "good,bad,UID\n" + "".join(f"x,y,{i}\n" for i in range(501)), {}, "most is 500"),
        ("a.csv", "good,bad\nx,y\n", {"paradigms": ["b"]}, "no paradigm 'b'"),
        ("a.csv", "good,bad,suite\nx,y,s\nx,y,S.\n", {}, "line 3: 'suite' has 'S.', and 's'"),
        ("a.jsonl", '{"good": "x\\u0000", "bad": "y"}', {}, "line 1: .* control character"),
        ("a.csv", "good,bad\nx,y\n", {"good": "good"}, "together"),
        ("a.csv", "good,bad\nx,y\n", {"folds": 3}, "Remove `folds`"),
        ("a.jsonl", '{"good": "x", "bad": "y"}\n{"good": "x"}', {}, "line 2: 'bad' is empty"),
        ("a.jsonl", '{"good": "x", "bad": "y"}\n{"good"', {}, "line 2: this is not JSON"),
        ("a.json", '{"predictions": [],\n"items": [,]}', {}, "line 2: this is not JSON"),
        ("a.json", '{"predictions": ' + "[" * 100_000, {}, "a.json, line 1: this is not JSON"),
    ],
    ids=range(15),
)
def test_faulty_pairs_are_refused(name, text, options, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        tasks_of({"use": "blimp", "path": name, **options})


def test_a_name_is_checked_before_any_download():
    with pytest.raises(InputError, match="Did you mean 'passive_1'"):
        tasks_of({"use": "blimp", "paradigms": ["pasive_1"]})


@pytest.fixture
def published(real_data, monkeypatch):
    real_data("syntaxgym")
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data("blimp").parent))


def test_the_published_files_are_read_whole(published):
    tasks = tasks_of({"use": "syntaxgym"})
    assert (len(tasks), sum(len(task.rows) for task in tasks)) == (34, 842)
    assert len({task.targets.regions[0] for task in tasks} - {""}) == 6
    [task] = tasks_of({"use": "blimp", "paradigms": ["passive_1"]})
    assert (len(task.rows), task.targets.regions) == (1000, ["argument_structure"])
    assert all(each.sources[0].official for each in (*tasks, task))


@pytest.mark.slow
def test_distilgpt2_has_the_published_scores(published, run):
    figures = {"cleft_modifier": 0.95, "fgd_subject": 0.708, "mvrr": 0.786, "subordination": 0.957}
    counts = {"adjunct_island": 128, "wh_vs_that_with_gap": 87, "passive_1": 136}
    benchmarks = [
        {"name": "parity", "use": "syntaxgym", "protocol": "brainscore"},
        {"use": "syntaxgym", "suites": list(figures)},
        {"use": "blimp", "paradigms": list(counts), "pairs": 150},
    ]
    results = run([{"use": "hf", "checkpoint": "distilbert/distilgpt2"}], benchmarks)
    parity, started, blimp = (accuracies(results, name).score for name in results.benchmarks)
    assert parity["all"] == pytest.approx(0.51399, abs=5e-6)
    assert [*parity[list(figures)]] == pytest.approx([0.725, 0.542, 0.821, 0.217], abs=5e-4)
    assert started[list(figures)].to_dict() == pytest.approx(figures, abs=5e-4)
    assert (150 * blimp[list(counts)]).to_dict() == pytest.approx(counts, abs=1.01)
