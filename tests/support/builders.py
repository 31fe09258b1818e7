"""Builders that several test files share."""

from pathlib import Path

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers
from harness_plugins.corpora.grammar import generate
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

from harness.api import Context, Document, Model, Reading, Request, Stimuli

ARRAYS_PLUGIN = str(Path(__file__).with_name("arrays_plugin.py"))
STAND_IN = Path(__file__).with_name("stand_in_subject.py")
SUBJECT = {"use": "brainscore", "subject": f"{STAND_IN}:Subject"}
LENGTH = {"name": "length", "use": "features", "features": ["word_count", "char_count"]}
SMALL = {"use": "simulated", "passages": 12, "folds": {"count": 3, "inner": 2}}

_SIZE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
_MLP = {"intermediate_size": 32}
# Each family's tokenizer, and what its configuration needs beside the sizes. All have 32 positions.
FAMILIES = {
    "gpt2": ("bytes", {}),
    "gpt_neox": ("bytes", _MLP),
    "llama": ("pieces", _MLP | {"num_key_value_heads": 2}),
    "bert": ("wordpiece", _MLP),
    "roberta": ("wordpiece", _MLP | {"max_position_embeddings": 34, "pad_token_id": 1}),
    "distilbert": ("wordpiece", {"hidden_dim": 32}),
    "albert": ("wordpiece", _MLP | {"embedding_size": 8}),
}


def sentences(count, seed=0):
    random = np.random.default_rng(seed)
    return [generate(random).text for _ in range(count)]


def tiny_tokenizer(kind):
    """None states a length limit. `bytes` has no pad token, and `pieces` pads on the left."""
    marks = ["<unk>", "<pad>", "<s>", "</s>"]
    letters = [chr(code) for code in range(33, 127)]
    if kind == "wordpiece":
        core = tokenizers.Tokenizer(models.WordPiece(unk_token="<unk>"))
        core.normalizer = normalizers.BertNormalizer()
        core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer, template = trainers.WordPieceTrainer, "<s> $A </s>"
        named = {"unk_token": "<unk>", "pad_token": "<pad>", "sep_token": "</s>"}
    elif kind == "pieces":
        core = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
        core.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer, template = trainers.BpeTrainer, "<s> $A"
        named = {"unk_token": "<unk>", "pad_token": "</s>", "padding_side": "left"}
    else:
        core = tokenizers.Tokenizer(models.BPE())
        core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        trainer, template, named = trainers.BpeTrainer, "$A", {"eos_token": "</s>"}
    options = {"vocab_size": 500, "special_tokens": marks, "initial_alphabet": letters}
    core.train_from_iterator(sentences(200), trainer(show_progress=False, **options))
    core.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 2), ("</s>", 3)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **named)


def save_tiny_model(family, folder, seed=1234, **changes):
    """A checkpoint whose random weights, norms and biases included, stand for trained ones."""
    kind, extra = FAMILIES[family]
    tokenizer = tiny_tokenizer(kind)
    settings = {"vocab_size": 500, "max_position_embeddings": 32, **_SIZE, **extra, **changes}
    settings |= {"bos_token_id": 2, "eos_token_id": 3}
    auto = transformers.AutoModelForMaskedLM
    if kind != "wordpiece":
        auto = transformers.AutoModelForCausalLM
    torch.manual_seed(seed)
    model = auto.from_config(transformers.AutoConfig.for_model(family, **settings))
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def stimuli_of(*passages):
    """Stimuli from lists of item texts."""
    return Stimuli(
        tuple(
            Document.from_parts(f"d{d}", [(f"d{d}.{i}", text) for i, text in enumerate(passage)])
            for d, passage in enumerate(passages)
        )
    )


def activations(entry, stimuli, layers=None, seed=0, device="cpu", **reading):
    model = Model.model_validate(entry)
    request = Request(stimuli, Reading(**reading), layers or model.layer_names())
    model.check(request)
    return model.activations(request, Context(device, seed))


def response_table(rows=48, seed=0):
    """Passages of four sentences. `roi_a` follows sentence length, and `roi_b` is noise."""
    random = np.random.default_rng(seed)
    texts = sentences(rows, seed)
    return pd.DataFrame(
        {
            "passage": [f"{row // 4:03}" for row in range(rows)],
            "text": texts,
            "roi_a": (np.array([len(t) for t in texts]) / 10 + random.normal(size=rows)).round(4),
            "roi_b": random.normal(size=rows).round(4),
        }
    )


def score(results, **where):
    """The one score in `results` with these labels; by default the headline r of `all`."""
    rows = results.scores
    for column, value in ({"target": "all", "layer": "best", "metric": "r"} | where).items():
        rows = rows[rows[column] == value]
    assert len(rows) == 1, rows
    return rows["score"].item()
