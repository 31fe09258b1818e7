"""The simulated suites whose numbers are frozen in numbers.json.

Each suite scores all its models on all its benchmarks. To add a case, add one entry and run
`make freeze`. A name stands for one set of options and data: to change either, change the name.
"""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from support import dataset_files, grammar_files, netcdf_files, sounds, stories
from support.builders import response_table, sentences
from support.paths import RELEASE_1, ROOT
from support.readers import LONG, write_reading_datasets

CAUSAL = {"use": "hf", "checkpoint": "./export", "layers": [1, 2]}
MASKED = {"use": "hf", "checkpoint": "./masked", "layers": [1, 2]}
# Dropout draws differently on other processors, so only a network without it is trained.
TUNED = {"use": "tuned", "checkpoint": "./masked", "head_epochs": 2, "learning_rate": 0.003}
EMBEDDING = {"use": "random_embedding", "width": 12}
LESION = {"use": "gaussian", "base": "pretrained", "blocks": [1], "tensors": ["*.dense.weight"]}
COUNTS = {"use": "features", "features": ["word_count", "char_count"]}
LOCALIZE = {"use": "localize", "positive": ["The cook hid a key."] * 2 + ["A boy saw the map."]}
LOCALIZE |= {"negative": ["blick dax wug fep", "toma zib kiki", "lorp nax vim"], "units": 4}

FEW = {"count": 3, "inner": 2}
TABLE = {"use": "table", "path": "table.csv", "responses": "roi_*", "group": "passage"}
PLAIN = TABLE | {"folds": FEW, "controls": []}
LAB = {"use": "assembly", "path": "lab.nc", "group": "passage", "subject": "subject"}
LAB |= {"region": "roi"}
BRAIN = LAB | {"folds": FEW, "controls": []}
STORY = {"use": "timeseries", "words": "words_{run}.csv", "responses": "{subject}_{run}.npy"}
STORY |= {"tr": 2, "regions": ["up", "down", "noise"], "folds": FEW}
MEG = {"use": "timeseries", "words": "megwords_{run}.csv", "rows": "words", "folds": FEW}
MEG |= {"responses": "meg-{subject}-{run}.npy"}
LEBEL = {"use": "lebel2023", "path": "ds003020", "subjects": ["UTS01"], "folds": {"inner": 2}}
LEBEL |= {"stories": ["avatar", "life", "souls"]}
ALICE = {"use": "alice", "path": "alice", "subjects": ["s18", "s22"], "folds": FEW}
WEHBE = {"use": "wehbe2014", "path": "wehbe", "folds": FEW}
PIEMAN = {"use": "pieman", "path": "pieman", "subjects": ["sub-007", "sub-009"], "folds": FEW}
CONCEPTS = {"use": "pereira2018_concepts", "path": "concepts", "subjects": ["M01", "M02"]}
CONCEPTS |= {"folds": FEW}
WORDS = {"corpus": "simulated", "sentences": 24, "skip": 2}
PROBE = {"use": "probe", **WORDS, "targets": ["pos7", "word_length"], "offsets": [0, 1]}
PROBE |= {"folds": 3}
SELECTIVITY = {"use": "selectivity", **WORDS, "sentences": 100, "samples": [20, 5, 5]}
SELECTIVITY |= {
    "metric": {"alpha": 0.05, "held_out_alpha": 0.2},
    "types": 4,
    "without_commonest": 1,
}
TEXTS = {"use": "text_task", "train": "train.csv", "test": "test.csv"}
BRAINSCORE = ["brainscore-linear", "brainscore-ridge"]
PUBLISHED = [*BRAINSCORE, "schrimpf2021"]


def each(option, values, entry):
    """An entry for each value of one option, named after both."""
    return {f"{entry['use']}-{option}-{value}": entry | {option: value} for value in values}


def protocols(published, entry):
    """A benchmark under both blocked protocols, with fewer folds, and under these as they stand."""
    few = entry | {"folds": FEW}
    return {entry["use"]: few} | v2(few) | each("protocol", published, entry)


def v2(*entries):
    return {f"{entry['use']}-v2": entry | {"protocol": "blocked-v2"} for entry in entries}


def features(*names, **options):
    """A model for each feature, so that each has frozen values of its own."""
    return {name: {"use": "features", "features": [{"use": name, **options}]} for name in names}


MODELS = {
    "causal": CAUSAL | {"layers": [0, 1, 2, "h.0.mlp", "surprisal"]},
    "masked": MASKED,
    "masked-lookahead": MASKED | {"lookahead": True, "context": "document", "overflow": "newest"},
    "masked-words": MASKED | {"bidirectional_context": {"words": 3}},
    **each("join", ["as-written", "brainscore", "separate"], CAUSAL),
    **each("pooling", ["last", "sum", "first"], CAUSAL),
    "start-token": MASKED | {"pooling": "first", "special_tokens": "read"},
    "mean-all": MASKED | {"pooling": "mean-all", "context": "item"},
    "opened": CAUSAL | {"start_token": True, "leading_space": True, "default_window": 20},
    "carried": MASKED | {"prefix": "This is:", "suffix": "That ends."},
    **each("special_tokens", ["start", "read", "none"], MASKED),
    **each("context", ["sentence", "item"], CAUSAL | {"overflow": "newest"}),
    "words": CAUSAL | {"context": {"words": 3}, "overflow": "newest", "final_norm": False},
    "tokens": CAUSAL | {"context": {"tokens": 4}, "item_tokens": 3},
    "newest": CAUSAL | {"overflow": "newest", "window": 24},
    "strided": CAUSAL | {"window": 16, "stride": 5, "dtype": "float64"},
    "uncached": CAUSAL | {"cache": False, "window": 20},
    "changed": CAUSAL | {"texts": "reversed.csv", "fit_on": "hf-context-item"},
    **each("init", ["untrained", "untrained-2021", "gaussian"], CAUSAL),
    "lesion": MASKED | {"init": LESION},
    "concat": CAUSAL | {"transforms": ["concat"]},
    "pca": CAUSAL | {"transforms": [{"use": "pca", "components": 3}]},
    "localize": CAUSAL | {"transforms": [LOCALIZE]},
    "random_units": CAUSAL | {"transforms": [{"use": "random_units", "units": 3}], "seeds": [1]},
    "silenced": CAUSAL | {"intervene": [{"layers": [0, 1], "units": LOCALIZE}]},
    "written": CAUSAL | {"intervene": [{"layers": 1, "units": [0, 3], "write": "char_count"}]},
    "oasm": {"use": "oasm"},
    "random_embedding": EMBEDDING,
    "static-checkpoint": {"use": "static_embedding", "checkpoint": "./export"},
    "static-file": {"use": "static_embedding", "path": "vectors.txt", "pooling": "sum"},
    "precomputed": {"use": "precomputed", "path": "arrays.npz"},
    "brainscore": {"use": "brainscore", "subject": "subject.py:Subject"},
    **features("word_count", "char_count", "position"),
    **features("column", name="rating"),
    **features("surprisal", checkpoint="./export"),
    "tagged": {"use": "features", "features": [{"use": "pos7", "corpus": "tagged.conllu"}]},
    "tuned-head": TUNED | {"full_epochs": 0},
    "tuned-full": TUNED | {"full_epochs": 2},
    "tuned-lora": TUNED | {"full_epochs": 1, "lora": {"rank": 2, "dropout": 0}, "shuffle": 4},
}

SCORING = {
    **{
        f"folds-{method}": PLAIN | {"folds": FEW | {"method": method}}
        for method in ["groups", "group-kfold", "shuffle-split", "kfold", "stratified"]
    },
    "folds-contiguous": PLAIN | {"folds": FEW | {"method": "contiguous", "gap": 2}},
    **each("layer_choice", ["other-folds", "test"], PLAIN),
    **each("metric", ["ols", "rsa", "cka"], BRAIN),
    "rsa-regions": BRAIN | {"metric": {"use": "rsa", "within": "region", "distance": "euclidean"}},
    "leave-one-out": PLAIN | {"metric": {"search": "leave-one-out", "standardize": False}},
    "scorers": PLAIN | {"metric": {"scorers": ["pove", {"use": "twenty_vs_twenty", "draws": 50}]}},
    "decoding": BRAIN | {"metric": {"scorers": ["two_vs_two", "rank_accuracy"]}},
    "transfer": TABLE | {"path": "other.csv", "protocol": "blocked-v2", "train_on": "folds-groups"},
    "controls-few": PLAIN | {"controls": ["word_count", "rating"]},
    "controls-many": PLAIN | {"controls": [EMBEDDING]},
    "controls-ladder": PLAIN | {"controls": {"few": ["position"], "many": [EMBEDDING]}},
    **each("ceiling", ["extrapolation", "leave-one-subject-out", 0.8], BRAIN),
    "by-target": BRAIN
    | {"ceiling": "leave-one-subject-out", "aggregation": {"normalize": "targets"}},
}

DATASETS = {
    **protocols(BRAINSCORE, TABLE),
    **protocols(BRAINSCORE, {"use": "simulated", "passages": 12}),
    **protocols(BRAINSCORE, {"use": "tuckute2024", "path": "tuckute.nc"}),
    **protocols(PUBLISHED, LAB),
    **protocols(PUBLISHED, {"use": "fedorenko2016", "path": "fedorenko.nc"}),
    **protocols(PUBLISHED, {"use": "pereira2018", "path": "pereira.nc"}),
    **protocols(["surprisal"], {"use": "futrell2018", "path": "times.tsv", "protocol": "blocked"}),
    "futrell2018-readers": {
        "use": "futrell2018",
        "path": "times.nc",
        "protocol": "brainscore-pearsonr",
    },
    "timeseries": STORY,
    "timeseries-words": MEG,
    **v2(STORY | {"aligned": True}),
    **each("protocol", ["blocked-v2", "blocked"], CONCEPTS),
    "perplexity": {"use": "perplexity", "corpus": "simulated", "sentences": 12, "passage": 3},
    "probe": PROBE | {"identity": True, "control_task": True},
    "probe-ware2024": PROBE | {"protocol": "ware2024"},
    "probe-saga": PROBE | {"metric": "saga", "hold_out": "word-types"},
    "text_task": TEXTS,
    "text_task-regression": TEXTS | {"label": "letters", "task": "regression"},
}

# These need a strong signal, or are too long or too ill-conditioned for the tiny network.
FOR_COUNTS = {
    "significance": BRAIN | {"path": "weak.nc", "significance": 499},
    **protocols(PUBLISHED, {"use": "blank2014", "path": "blank.nc"}),
    **each("resample", ["bin-sum", "bin-mean", "spm", "glover"], STORY | {"controls": []}),
    "alice": ALICE,
    "wehbe2014": WEHBE,
    **each("protocol", ["lebel2023", "blocked"], LEBEL),
    **each("protocol", ["blocked-v2", "blocked"], PIEMAN),
    **v2(ALICE, WEHBE, LEBEL),
}

WORD_FEATURES = features(
    *("word_length", "word_order", "tree_depth", "pos51", "pos12", "pos7", "function_content")
) | features("unigram", "bigram", "trigram", corpus="simulated")
CONLLU_FEATURES = features("conllu", column="upos") | features("morphology", feature="Definite")
LENGTHS = PROBE | {"targets": ["char_count"], "offsets": [0]}
OF_WORDS = {"use": "features", "features": ["word_length", "word_order", "pos12"]}
STAGES = TUNED | {
    "window": 4,
    "full_epochs": 1,
    "stages": [{"subjects": "all"}, {"full_epochs": 0}],
}
CONTROLLED = TUNED | {"full_epochs": 2, "head_controls": True}

READERS = {
    "causal": CAUSAL,
    "wide": EMBEDDING | {"width": 30, "lags": 1},
    **features("sentence_final", "punctuation", "wordfreq", lags=[0, 2]),
    **features("token_count", checkpoint="./masked"),
}
READING = {
    "regression": LONG | {"folds": FEW, "log": True, "bounds": [200, 450]},
    "regression-means": LONG
    | {"folds": FEW, "spillover": 1, "metric": {"average": True, "within": []}},
    "long": LONG | {"folds": FEW, "protocol": "blocked-v2"},
    "futrell2018": {"use": "futrell2018", "path": "times.tsv", "protocol": "regression"},
    "frank2015": {
        "use": "frank2015",
        "path": "frank.csv",
        "measures": ["N400", "P600"],
        "folds": FEW,
    },
    "naturalstories_maze": {"use": "naturalstories_maze", "path": "maze", "folds": FEW},
}
GRAMMAR = {
    "blimp": {"use": "blimp", "path": "pairs", "pairs": 7},
    **each("protocol", ["surprisal", "brainscore"], {"use": "syntaxgym", "path": "suites"}),
}
JUDGES = {"causal": {"use": "hf", "checkpoint": "./export"}}
FILLERS = {"filler": {"use": "hf", "checkpoint": "./filler"}}

HEARD = {"use": "timeseries", "words": "sound/heard_{run}.csv", "audio": "sound/heard_{run}.wav"}
HEARD |= {"folds": FEW, "protocol": "blocked-v2"}
SOUNDS = {
    "scans": HEARD | {"responses": "sound/heard_scans_{run}.npy", "tr": 2, "delays": [2]},
    "words": HEARD | {"responses": "sound/heard_words_{run}.npy", "rows": "words"},
}
LISTENERS = {
    **{
        name: {"use": "speech", "checkpoint": f"./{name}", "window": 0.6}
        for name in sounds.FAMILIES
    },
    **features("loudness", "mel"),
}

# The models and the benchmarks of each suite. A model's activations are frozen on the first.
SUITES = {
    "models": (MODELS, {"table": PLAIN}),
    "scoring": ({"causal": CAUSAL}, SCORING),
    "datasets": ({"causal": CAUSAL | {"window": 32}}, DATASETS),
    "counts": ({"counts": COUNTS}, FOR_COUNTS),
    "reading": (READERS, READING),
    "frames": ({"frames": {"use": "precomputed", "path": "frames.npz"}}, {"timeseries": STORY}),
    "speech": (LISTENERS, SOUNDS),
    "epochs": ({"counts": COUNTS}, v2(MEG | {"epoch": [-0.1, 0.3], "bin": 0.2})),
    "words": (WORD_FEATURES, {"probe": LENGTHS}),
    "conllu": (CONLLU_FEATURES, {"probe": LENGTHS | {"corpus": "tagged.conllu"}}),
    "selectivity": ({"words": OF_WORDS}, {"selectivity": SELECTIVITY}),
    "grammar": (JUDGES, GRAMMAR),
    "masked-grammar": (FILLERS, {"blimp": GRAMMAR["blimp"]}),
    "tuning": ({"stages": STAGES}, {"timeseries": STORY, "words": MEG, "text_task": TEXTS}),
    "tuning-v2": (each("score_by", ["head", "readout"], CONTROLLED), v2(TABLE | {"folds": FEW})),
}


def write_data():
    """Writes all that the suites read to the working folder."""
    shutil.copytree(RELEASE_1 / "export", "export")
    shutil.copyfile(ROOT / "tests/support/stand_in_subject.py", "subject.py")
    _write_masked_network(Path("masked"))
    _write_masked_network(Path("filler"), transformers.BertForMaskedLM)
    grammar_files.write_suites()
    grammar_files.write_pairs()
    _write_tables()
    _write_reading_times()
    write_reading_datasets()
    _write_conllu()
    netcdf_files.write("lab.nc", *netcdf_files.lab())
    netcdf_files.write("weak.nc", *netcdf_files.lab(signal=0.7))
    for name in ("pereira", "blank", "fedorenko", "tuckute"):
        getattr(netcdf_files, name)(f"{name}.nc")
    _write_recordings()
    Path("sound").mkdir()  # Apart, or the stories' pattern would match these files too.
    with chdir("sound"):
        for rows in SOUNDS:
            sounds.write_heard_study(rows, seconds=40)
    for family in sounds.FAMILIES:
        sounds.save_speech_model(family, family)


def _write_masked_network(folder, kind=transformers.BertModel):
    """NumPy's legacy generator never changes, so these weights follow no library's version."""
    sizes = {"hidden_size": 8, "intermediate_size": 16, "max_position_embeddings": 128}
    sizes |= {"vocab_size": 100, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(**sizes, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    network, random = kind(config), np.random.RandomState(0)
    for name, tensor in sorted(network.named_parameters()):
        mean = 1 if name.endswith("LayerNorm.weight") else 0
        tensor.data = torch.tensor(random.normal(mean, 0.3, tensor.shape), dtype=torch.float32)
    network.save_pretrained(folder)
    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "the", "this", "that", "every"]
    pieces += [*letters, *(f"##{a}" for a in letters), "##er", "##ed", "##ly", "##or", "##le"]
    transformers.BertTokenizer({p: i for i, p in enumerate(pieces)}).save_pretrained(folder)


def _write_tables():
    random, table = np.random.RandomState(1), response_table()
    letters = table.text.str.len()
    table["roi_b"] += table.text.str.count(" ") / 2
    table["rating"] = (letters / 10 + random.normal(size=len(table))).round()
    table.to_csv("table.csv", index=False)
    response_table(seed=1).to_csv("other.csv", index=False)
    ids = np.array([f"{passage}.{row % 4}" for row, passage in enumerate(table.passage)])
    backwards = [" ".join(reversed(text.split())) for text in table.text]
    pd.DataFrame({"id": ids, "text": backwards}).to_csv("reversed.csv", index=False)
    np.savez("arrays.npz", id=ids, own=random.normal(size=(48, 3)) + table[["roi_a"]].to_numpy())
    words = sorted(set(" ".join(table.text).lower().replace(".", "").split()))
    vectors = pd.DataFrame(random.normal(size=(len(words), 4)).round(5), index=words)
    vectors.to_csv("vectors.txt", sep=" ", header=False)
    task = pd.DataFrame({"sentence": table.text, "letters": letters})
    task["label"] = np.where(letters > letters.median(), "long", "short")
    task[:32].to_csv("train.csv", index=False)
    task[32:].to_csv("test.csv", index=False)


def _write_reading_times():
    table = pd.DataFrame(
        {"item": story, "word": word, "place": place}
        for story in (1, 2, 3)
        for sentence in sentences(4, story)
        for place, word in enumerate(sentence.split(), start=1)
    )
    table["zone"] = table.groupby("item").cumcount() + 1
    times = 300 + 20 * netcdf_files.responses(table.word, 6)
    table.assign(meanItemRT=times.mean(axis=1).round(3)).to_csv("times.tsv", sep="\t", index=False)
    rows = {"word": table.word.tolist(), "story_id": table["item"], "word_id": table.zone}
    rows |= {"word_within_sentence_id": table.place}
    netcdf_files.write("times.nc", times, rows, {"subject_id": range(6)}, along="subject")


def _write_conllu():
    closed = {"the": ("DET", "Definite=Def"), "a": ("DET", "Definite=Ind"), ".": ("PUNCT", "_")}
    lines = []
    for sentence in sentences(24, seed=5):
        for place, word in enumerate(sentence.replace(".", " .").split(), start=1):
            tag, feats = closed.get(word.lower(), ("VERB" if word.endswith("ed") else "NOUN", "_"))
            lines.append(f"{place}\t{word}\t{word}\t{tag}\t_\t{feats}\t{place - 1}\tdep\t_\t_")
        lines.append("")
    Path("tagged.conllu").write_text("\n".join(lines) + "\n")


def _write_recordings():
    random = np.random.RandomState(2)
    stories.write_study(scans=30)
    stories.write_meg(scans=12)
    dataset_files.write_lebel(subjects=["UTS01"])
    dataset_files.write_pieman()
    dataset_files.write_concepts()
    Path("wehbe").mkdir()
    dataset_files.write_wehbe("wehbe/subject_1.mat", 4)
    Path("alice/6mm").mkdir(parents=True)
    words = stories.story(745)
    stories.write_textgrid(
        "alice/DownTheRabbitHoleFinal_exp120_pad_1.TextGrid", words, tiers=["word"]
    )
    for subject in ("s18", "s22"):
        values = stories.bold(words, 362, start=20)[:, None] + random.normal(size=(362, 6))
        np.savetxt(f"alice/6mm/{subject}-timecourses.txt", values, "%.4f")
    times = np.tile(np.arange(0, 60, 0.25), 3)
    frames = random.normal(size=(len(times), 2)).cumsum(axis=0)
    np.savez("frames.npz", time=times, document=np.repeat(["1", "2", "3"], 240), sound=frames)
