"""The methods paragraph says what ran, for each kind of benchmark and of model."""

import hashlib
import re
import shutil
import subprocess
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import LENGTH, SMALL, response_table, save_tiny_model, sentences
from support.grammar_files import write_pairs
from support.sounds import save_speech_model, write_heard_study
from support.stories import FEW, RATE, story, write_study

import harness
from harness.api import Benchmark, DataCard, Model
from harness.options.registry import Registry
from harness.records.format import Record, read_stored, record_text
from harness.report.pages import methods
from harness.report.pages.methods import account, benchmark_methods, bibtex, model_methods

TESTS = Path(__file__).parents[1]
TABLE = {"use": "table", "path": "mine.csv", "responses": "roi_*", "group": "passage", "folds": FEW}


def records(models, benchmarks):
    results = harness.score(models, benchmarks)
    cells = [*results.cells, *results.references]
    assert [cell.record.traceback or cell.record.error for cell in cells] == [None] * len(cells)
    return [cell.record for cell in cells]


def says(text, *parts, never=()):
    assert [part for part in parts if part not in text] == [], text
    assert [part for part in (*never, "None", "{", "  ", "..") if part in text] == [], text


def hf(folder, name="net", **options):
    return {"name": name, "use": "hf", "checkpoint": folder, "layers": [1, 2], **options}


def old(name):
    [file] = (TESTS / "release1/records").glob(f"{name}.*.json")
    return read_stored(file, Record)


def test_a_table_is_counted_after_screening():
    table = response_table().assign(roi_c=1.0)
    table.loc[[3, 9], "roi_b"] = np.nan
    table.loc[5, ["roi_a", "roi_b", "roi_c"]] = np.nan
    table.to_csv("mine.csv", index=False)
    words = table.text.str.split().str.len().sum()
    [record] = records(LENGTH, TABLE | {"protocol": "blocked-v2", "controls": ["position"]})
    says(
        benchmark_methods(record),
        "read from mine.csv, holds responses to sentences",
        f"47 sentences in 12 passages ({words} words), with 2 measures (roi_a and roi_b).",
        "1 table row with no response; and 1 of 3 measures with a constant response",
        "2 of 94 values were missing",
        "over 3 folds, each holding out whole passages",
        "The controls (position in the passage) were fitted by least squares",
        "the controls explain too (Feghhi et al. 2024)",
        "The variance over passages was doubled",
        "counted as beating the controls",
        "“blocked-v2”, with these settings changed: ",
        "one penalty for all responses chosen from 17 values (0.1 to 10,000,000) on 2 inner folds",
        never=("participant", "token", "layer", "neighbours", "ranked apart", "Speer"),
    )


def test_responses_outside_the_bounds_are_not_counted_as_two_losses():
    table = response_table()
    table.loc[3, "roi_a"], table.loc[9, "roi_b"] = 500, np.nan
    table.to_csv("mine.csv", index=False)
    [record] = records(LENGTH, TABLE | {"protocol": "blocked-v2", "bounds": [-99, 99]})
    says(benchmark_methods(record), "1 response outside", "2 of 96 values were missing or outside")

    words = [(item, word) for item, text in enumerate(sentences(30)) for word in text.split()]
    table = pd.DataFrame(words, columns=["item", "word"])
    table["rt"] = np.random.default_rng(0).uniform(200, 600, len(table))
    table.loc[[2, 3], "rt"] = 5000, np.nan
    table.to_csv("rt.csv", index=False)
    entry = {"use": "table", "path": "rt.csv", "text": "word", "group": "item", "responses": "rt"}
    entry |= {"protocol": "regression", "controls": ["wordfreq"], "folds": FEW, "spillover": 0}
    [record] = records(LENGTH, entry | {"bounds": [100, 3000]})
    says(
        benchmark_methods(record),
        f"covers {len(table) - 2} words",
        "1 response outside the range 100 to 3000; and 2 words with no response (including those",
        "centring the training and the test data separately.",
        "wordfreq (Speer 2022)",
    )
    assert "speer2022" in bibtex([record])


def test_a_description_and_a_citation_show_and_change_no_key(tiny):
    response_table().to_csv("mine.csv", index=False)
    told = {"description": "Ten students\nread sentences in a scanner", "citation": "Lee & Ng 2030"}
    own = "@misc{net2030, author = {Ng, A.}, title = {A net}, year = {2030}}"
    [plain] = records(hf(tiny()), TABLE)
    [record] = records(hf(tiny(), citation=own), TABLE | told)
    assert record.key == plain.key
    assert account(record).startswith("Ten students read sentences in a scanner. The analysis")
    assert r"note = {Lee \& Ng 2030}" in bibtex([record]) and own in bibtex([record])
    assert "No publication is known" in bibtex([plain])
    assert "No publication is known" not in bibtex([record])
    model = Model.model_validate({"use": "hf", "checkpoint": tiny(), "citation": own})
    assert model.configured("hf", dict(model)).cite == own


def test_each_model_has_the_reading_that_it_got(tiny):
    models = [
        hf(tiny(), "causal"),
        hf(tiny("bert"), "masked"),
        hf(tiny(), "short", context={"words": 2}, overflow="newest", pooling="last"),
        LENGTH,
    ]
    every = records(models, SMALL | {"bidirectional_context": {"words": 5}})
    causal, masked, short, length = map(benchmark_methods, every)
    says(causal, "after the earlier text of its passage", "at most 32 tokens", "in steps of 16")
    says(causal, "Activations were taken from layers 1 and 2", never=("beating the controls",))
    says(masked, "bidirectional model masked", "at most the 5 words before it, and saw nothing")
    says(short, "at most the 2 words", "its last token", never=("earlier text", "mean over its"))
    says(length, "4 participants, with 30 voxels in 3 regions", never=("token", "read each"))
    says(
        benchmark_methods(*every),
        "For the models causal and masked, the activation for each sentence was the mean",
        "For the causal model short, the activation for each sentence was that of its last",
        "layer of the main score was chosen within each fold",
        "ranked apart",
    )


def test_the_default_window_is_resolved(tmp_path):
    save_tiny_model("llama", tmp_path / "long", max_position_embeddings=131_072)
    [record] = records(hf("./long"), {"use": "perplexity", "corpus": "simulated", "sentences": 40})
    says(
        benchmark_methods(record),
        "40 sentences in 2 documents",
        "at most 8,192 tokens",
        "Nothing was fitted",
        never=("fold", "activation", "layer", "doubled"),
    )


def test_a_leak_check_is_named_only_where_it_ran():
    response_table().to_csv("mine.csv", index=False)
    shuffled = {"use": "table", "path": "mine.csv", "responses": "roi_a", "ceiling": "none"}
    shuffled |= {"protocol": "brainscore-linear"}
    leaky, check = records(LENGTH, shuffled | {"group": "passage"})
    [alone] = records(LENGTH, shuffled)
    assert check.reference
    says(benchmark_methods(leaky), "a random tenth", "both trained and tested on", "neighbours")
    says(benchmark_methods(alone), "ordinary least squares", never=("neighbours", "both trained"))


def test_a_story_has_its_timing_in_seconds():
    entry = write_study() | {"folds": FEW, "trim": [3, 1], "start": 1.5}
    for subject, run in ((subject, run) for subject in "ab" for run in "123"):
        motion = np.random.default_rng(int(run)).normal(size=80)
        table = pd.DataFrame({"x": motion, "y": motion**2, "spike": np.arange(80) == 40})
        table.astype(float).to_csv(f"c_{subject}_{run}.csv", index=False)
    entry |= {"confounds": "c_{subject}_{run}.csv", "confound_columns": ["x", "y"]}
    [record] = records(RATE, entry | {"censor": "spike", "protocol": "blocked-v2", "aligned": True})
    says(
        benchmark_methods(record),
        "228 scans in 3 runs",
        "from 2 participants, with 3 regions (up, down and noise) for each participant",
        "2 s apart (TR)",
        "first scan of each run was at 1.5 s",
        "discarded the first 3 scans and the last scan of each run",
        "marked under spike were treated as missing",
        "degree 2, drift with a period of 128 s or more (a cosine high-pass) and up to 2 confounds",
        "18 of 1,368 values were missing",
        "delayed by 2, 4, 6 and 8 s",
        "holding out whole runs",
        "The controls (word rate)",
        "fitted to the mean over participants",
        never=("aligned",),
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["at a spacing of 2 s", "delayed by 2, 4, 6 and 8 s"]),
        ({"delays": [4, 6]}, ["at a spacing of 0.5 s", "delayed by 2 and 3 s"]),
        (
            {"delays": [3], "step": 1.5, "resample": "bin-sum"},
            ["bins of 1.5 s", "a delay of 4.5 s"],
        ),
    ],
)
def test_delays_count_in_steps_and_not_scans(options, expected):
    story(100).to_csv("words.csv", index=False)
    np.save("bold.npy", np.random.default_rng(0).normal(size=(200, 2)))
    entry = {"use": "timeseries", "words": "words.csv", "responses": "bold.npy", "tr": 0.5}
    [record] = records(RATE, entry | {"folds": FEW, **options})
    says(benchmark_methods(record), *expected, "with 20 scans on each side of it kept out")


def test_responses_to_words_have_epochs_and_no_delays():
    (words := story(120)).to_csv("words.csv", index=False)
    np.save("meg.npy", np.random.default_rng(0).normal(size=(len(words), 3, 4)))
    entry = {"use": "timeseries", "rows": "words", "words": "words.csv", "responses": "meg.npy"}
    [record] = records(LENGTH, entry | {"epoch": [-0.2, 0.6], "bin": 0.2, "folds": FEW})
    says(
        benchmark_methods(record),
        f"{len(words)} words in 1 run, with 3 sensors in each of 4 time bins",
        "from -200 to 600 ms after its onset, in 4 bins of 200 ms",
        never=("scan", "delay", "TR"),
    )


def test_a_speech_model_hears_and_the_sound_is_controlled_for(tmp_path):
    folder = save_speech_model("wav2vec2", tmp_path / "ears")
    model = {"name": "ears", "use": "speech", "checkpoint": folder, "window": 0.5, "layers": [1]}
    [record] = records(model, write_heard_study(seconds=40) | {"protocol": "blocked-v2"})
    says(
        benchmark_methods(record),
        "while participants heard a text",
        "windows of 0.5 s of the sound",
        "mean over its last 0.5 s",
        "The controls (word rate and loudness)",  # Too few scans for the usual mel bands.
        never=("token", "mel"),
    )
    says(model_methods(record, [0]), "speech model from the folder ears (wav2vec2 architecture")


def test_reading_times_count_the_words_that_were_left_out(tiny):
    texts = sentences(30)
    rows = [
        {"item": item, "place": place, "word": word, "reader": reader}
        for item, text in enumerate(texts)
        for place, word in enumerate(text.split())
        for reader in "abc"
    ]
    table = pd.DataFrame(rows).assign(rt=np.random.default_rng(0).uniform(200, 600, len(rows)))
    table.loc[[0, 1], "rt"] = 5000
    table.to_csv("rt.csv", index=False)
    entry = {"use": "table", "path": "rt.csv", "text": "word", "group": "item", "order": "place"}
    entry |= {"subject": "reader", "responses": "rt", "bounds": [100, 3000], "log": True}
    entry |= {"protocol": "regression", "controls": ["char_count"], "folds": FEW}
    net, length = records([hf(tiny(), layers=["surprisal"]), LENGTH], entry)
    scored = sum(len(text.split()) - 2 for text in texts)
    says(
        benchmark_methods(net),
        f"{scored} words in 30 documents from 3 participants, in {3 * scored} single trials",
        "2 responses outside the range 100 to 3000; and 60 words too near the start",
        "natural logarithm",
        "corrected for word boundaries",
        "single trials with an intercept for each participant in each document",
        "surprisal of each word and the 2 before it",
        never=("layer", "activation", "ridge"),
    )
    says(benchmark_methods(length), "no surprisal (length)", never=("boundaries", "surprisal of"))


def test_the_first_words_of_sentences_are_counted_in_natural_stories():
    texts = sentences(12)
    rows = [(word, 1 + s // 4) for s, text in enumerate(texts) for word in text.split()]
    table = pd.DataFrame(rows, columns=["word", "item"])
    table["zone"], table["meanItemRT"] = table.groupby("item").cumcount() + 1, np.arange(len(rows))
    table.to_csv("times.tsv", sep="\t", index=False)
    entry = {"use": "futrell2018", "path": "times.tsv", "protocol": "blocked", "folds": FEW}
    [record] = records(LENGTH, entry)
    says(
        benchmark_methods(record),
        f"{len(rows) - 12} words in 3 stories",
        "left out 12 words at the start of a sentence",
        "not the official release",
    )
    says(account(record), "pressing a key for each word", "CC BY-NC-SA 4.0")


def test_grammar_has_no_folds(tiny):
    record, other = records([hf(tiny()), LENGTH], {"use": "blimp", **write_pairs()})
    says(
        benchmark_methods(record, other),
        "21 pairs in 3 paradigms",
        "read each sentence on its own",
        "Nothing was fitted",
        "Wilson",
        never=("fold", "layer", "Warstadt", "ranked apart"),
    )
    assert other.status == "not_applicable"
    assert account(other).startswith("Each item is a minimal pair")


def test_probes_and_selectivity():
    corpus = {"corpus": "simulated", "sentences": 60, "skip": 7}
    probe = {"use": "probe", "targets": ["pos7", "word_length"], "offsets": [0, 1], **corpus}
    units = {"use": "selectivity", "samples": [8, 4, 0], "classes": ["noun", "verb"], **corpus}
    probed, selected = records(LENGTH, [probe | {"control_task": True, "folds": 3}, units])
    says(
        benchmark_methods(probed),
        "first 7 words of the text served only as context",
        "of the word that was read and the next word: part of speech in 7 classes (pos7)",
        "over 3 folds, each testing one block of consecutive words",
        "Classes were predicted by multinomial logistic regression",
        "Numbers were predicted by ordinary least squares",
        "Hewitt and Liang",
    )
    says(
        benchmark_methods(selected),
        "2 classes (noun and verb)",
        "8 were drawn from each class",
        "p < 0.001",
        "a sample of 4 other words",
        never=("fold", "regression"),
    )


def test_a_text_task_has_one_split_and_flags_any_leak():
    table = pd.DataFrame({"sentence": list(dict.fromkeys(sentences(90)))[:70]})
    table["label"] = table.sentence.str.len() > table.sentence.str.len().median()
    table[:40].to_csv("train.csv", index=False)
    table[39:].to_csv("test.csv", index=False)
    [record] = records(LENGTH, {"use": "text_task", "train": "train.csv", "test": "test.csv"})
    assert record.flags == ["repeated stimuli"]
    says(
        benchmark_methods(record),
        "fitted to 40 texts, and tested on 31 others",
        "by leave-one-out",
        "the scores: repeated stimuli",
        never=("cross-validated",),
    )


def test_a_tuned_head_fits_no_ridge(tiny):
    response_table(24).to_csv("mine.csv", index=False)
    tuned = {"use": "tuned", "checkpoint": tiny(), "head_epochs": 1, "full_epochs": 0}
    models = [tuned | {"name": "head"}, tuned | {"name": "read", "score_by": "readout"}]
    head, read = records(models, TABLE)
    says(benchmark_methods(head), "linear heads", never=("ridge", "penalty", "activation", "layer"))
    says(benchmark_methods(read), "ridge regression", "mean over its tokens", never=("heads",))
    says(model_methods(head, [0]), "heads alone for 1 epoch", "5e-05", never=("whole network",))
    says(model_methods(read, [0]), "all participants", "heads were then discarded")


def test_a_model_has_its_init_seeds_and_the_hashes_of_its_files(tiny):
    (table := response_table()).assign(id=[f"s{i}" for i in range(48)]).to_csv("mine.csv")
    np.savez("mine.npz", id=[f"s{i}" for i in range(48)], top=table[["roi_a"]].to_numpy())
    Path("other.csv").write_text("id,text\ns0,A cat sat.\n")
    models = [
        hf(tiny(), "plain"),
        hf(tiny(), "drawn", init={"use": "gaussian", "std": 0.1, "blocks": [1]}),
        hf(tiny(), "changed", texts={"path": "other.csv", "missing": "keep"}),
        {"name": "arrays", "use": "precomputed", "path": "mine.npz"},
    ]
    plain, drawn, changed, arrays = records(models, TABLE | {"id": "id"})
    says(model_methods(plain, [0]), "checkpoint's own", "layers 1 and 2", never=("seed",))
    says(model_methods(drawn, [1, 0, 1]), "untrained", "block 1", "N(0, 0.1²)", "seeds (0 and 1)")
    for record, name in ((changed, "other.csv"), (arrays, "mine.npz")):
        sha256 = hashlib.sha256(Path(name).read_bytes()).hexdigest()
        assert [(each.file, each.sha256) for each in record.model.sources] == [(name, sha256)]
        says(model_methods(record, [0]), f"{name} begins {sha256[:12]}")


def test_a_third_partys_plugins_need_no_change(run_arrays):
    random = np.random.default_rng(0)
    [cell] = run_arrays(random.normal(size=(1, 40, 3)), random.normal(size=(40, 2))).cells
    says(benchmark_methods(cell.record), "The analysis covers 40 ", "2 targets", "path: y.npy")
    says(model_methods(cell.record, [0]), "the model layers, version 1 (path: model.npy)")


def test_every_built_in_dataset_has_an_account():
    own = {"table", "timeseries", "assembly", "text_task"}
    needs = {"lebel2023": {"path": "."}, "wehbe2014": {"path": "."}}
    needs |= {"probe": {"corpus": "gum"}, "selectivity": {"corpus": "masc"}}
    for name in set(built_ins("benchmark")) - own:
        card = Benchmark.model_validate({"use": name, **needs.get(name, {})}).data_card()
        assert card != DataCard() and card.summary.endswith(".") and card.row
        assert card.licence or name == "simulated"


def built_ins(kind):
    hook = f"harness_{kind}s"
    modules = (each.load() for each in entry_points(group="harness"))
    own = (m for m in modules if m.__name__.startswith("harness_plugins") and hasattr(m, hook))
    return [name for module in own for name in getattr(module, hook)()]


def test_old_records_give_a_shorter_paragraph():
    for file in [*TESTS.glob("release1/records/*.json"), *TESTS.glob("format1/records/*.json")]:
        record = read_stored(file, Record)
        says(" ".join([account(record), benchmark_methods(record), model_methods(record, [0])]))
    says(benchmark_methods(old("words-3.0.table")), "the 3 words before it", "its last token")
    says(benchmark_methods(old("seeded-tuned.0.table")), "linear heads", never=("ridge",))
    says(benchmark_methods(old("export.0.perplexity")), "Nothing was fitted", never=("fold",))
    says(benchmark_methods(old("features.0.story")), "3 folds", never=("neighbours", "token"))
    assert "Ware, Ben" in bibtex([old("export.0.probe")])


def test_an_old_note_of_leakage_becomes_a_flag():
    leaked = old("export.0.table")
    assert leaked.flags == ["not held out"]
    assert old("features.0.table").flags == []
    assert '"flags"' not in record_text(leaked)
    says(benchmark_methods(leaked), "The scores of export are not held-out scores")


def with_checkpoint(name, commit="0123456789abcdef"):
    record = old("export.0.table")
    model = record.model.model_copy(update={"options": record.model.options | {"checkpoint": name}})
    return record.model_copy(update={"model": model, "provenance": {"commit": commit}})


def test_a_checkpoint_is_cited_only_by_its_name_on_the_hub():
    assert "radford2019" in bibtex([with_checkpoint("openai-community/gpt2-xl")])
    assert "radford2019" in bibtex([with_checkpoint("gpt2")])
    assert "radford2019" not in bibtex([with_checkpoint("gpt2", commit=None)])
    unknown = bibtex([with_checkpoint("some_lab/gpt2-dutch")])
    assert "radford2019" not in unknown
    assert r"author = {{some\_lab}}" in unknown and "Commit 0123456789" in unknown


def every_entry():
    kinds = ("benchmark", "model", "metric", "feature", "transform", "init")
    cited = [Registry().load(kind, name).citation for kind in kinds for name in built_ins(kind)]
    for corpus in ("gum", "masc"):
        cited.append(Benchmark.model_validate({"use": "probe", "corpus": corpus}).corpus.citation)
    cited.append(Path(methods.__file__).with_name("references.bib").read_text(encoding="utf-8"))
    return with_checkpoint("gpt2").model_copy(update={"citations": cited})


def test_every_entry_is_complete_and_stands_once():
    entries = bibtex([every_entry()] * 2).split("\n\n")
    keys = [re.match(r"@\w+\{(\w+),", entry)[1] for entry in entries]
    assert len(set(keys)) == len(keys) and {"harness", "zeldes2017", "brennan2016"} <= set(keys)
    assert set(methods.references._CHECKPOINTS.values()) <= set(keys)
    venue = "journal|booktitle|school|institution|howpublished"
    for entry in entries:
        for field in (
            r"author = \{(\{|\S+( \w+)?,)",
            "title =",
            r"year = \{\d{4}\}",
            f"({venue}) =",
        ):
            assert re.search(field, entry), entry


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("bibtex"), reason="needs LaTeX, such as texlive-latex-base")
def test_the_references_compile():
    odd = every_entry().model_copy(update={"citations": ["Lee & Ng (2030), 50% of_it #1 {"]})
    unknown = [with_checkpoint("some_lab/net_2"), with_checkpoint("my #1 net", commit=None)]
    Path("all.bib").write_text(text := bibtex([every_entry(), odd, *unknown]), encoding="utf-8")
    body = r"\nocite{*}\bibliographystyle{plain}\bibliography{all}"
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    latex = ["latex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex, ["bibtex", "paper"], latex):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0 and "Warning--" not in done.stdout, done.stdout
    assert Path("paper.bbl").read_text().count(r"\bibitem") == len(re.findall("(?m)^@", text))
