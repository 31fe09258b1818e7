"""Tiny random checkpoints of many architectures, and where each keeps its blocks."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import torch
import transformers
from support.builders import tiny_tokenizer

DEPTH = 3
_tokenizer = cache(tiny_tokenizer)
_TOKENS = {"vocab_size": 500, "bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 1}
_BASE = _TOKENS | {"hidden_size": 16, "num_hidden_layers": DEPTH}
_PLAIN = _BASE | {"num_attention_heads": 2, "max_position_embeddings": 64}
_MLP = _PLAIN | {"intermediate_size": 32}
_LLAMA = _MLP | {"num_key_value_heads": 1, "head_dim": 8}
_ROUTED = _LLAMA | {"num_experts_per_tok": 2}
_SCANNED = {"mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 4}
_DELTA = _LLAMA | {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 4,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
_SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
# As deep as the text model and wider, so that it could be taken for it.
_VISION = {"hidden_size": 32, "num_hidden_layers": DEPTH, "num_attention_heads": 2}
_VISION |= {"intermediate_size": 64, "image_size": 8, "patch_size": 4}
_QWEN_VISION = {"depth": DEPTH, "hidden_size": 32, "num_heads": 2, "intermediate_size": 64}
_QWEN_VISION |= {"out_hidden_size": 16, "patch_size": 2}


@dataclass(frozen=True)
class Family:
    blocks: str | None
    """The path of the list of blocks. None where only `hidden_states` has the layers."""
    settings: dict
    auto: str = "AutoModelForCausalLM"

    @property
    def causal(self):
        return self.auto in ("AutoModelForCausalLM", "AutoModelForImageTextToText")


def _wrapper(text, vision):
    settings = {"text_config": text, "vision_config": vision}
    return Family("language_model.layers", settings, "AutoModelForImageTextToText")


ARCHITECTURES = {
    "gpt2": Family("h", _PLAIN),
    "gpt_neo": Family("h", _PLAIN | {"attention_types": [[["local"], DEPTH]], "num_layers": DEPTH}),
    "opt": Family(
        "decoder.layers",
        _PLAIN | {"ffn_dim": 32, "word_embed_proj_dim": 8, "do_layer_norm_before": False},
    ),
    "bloom": Family("h", _BASE | {"n_head": 2}),
    "falcon": Family("h", _PLAIN),
    "phi": Family("layers", _MLP),
    "qwen3": Family("layers", _LLAMA),
    "gemma2": Family("layers", _LLAMA | {"final_logit_softcapping": 2.0}),
    "cohere": Family("layers", _LLAMA | {"use_qk_norm": True}),
    "nemotron": Family("layers", _LLAMA),
    "mixtral": Family("layers", _ROUTED | {"num_local_experts": DEPTH}),
    "olmoe": Family("layers", _ROUTED | {"num_experts": 4, "num_key_value_heads": 2}),
    "gpt_oss": Family("layers", _ROUTED | {"num_local_experts": 4}),
    "mamba": Family("layers", _BASE | {"state_size": 4}),
    "falcon_mamba": Family("layers", _BASE | {"state_size": 4}),
    "mamba2": Family(
        "layers",
        _BASE | {"state_size": 4, "num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 4},
    ),
    "rwkv": Family("blocks", _BASE | {"context_length": 64, "rescale_every": 2}),
    "recurrent_gemma": Family("layers", _LLAMA | {"lru_width": 16}),
    "bamba": Family("layers", _LLAMA | _SCANNED | {"attn_layer_indices": [1]}),
    "mistral3": _wrapper(_LLAMA | {"model_type": "mistral"}, _VISION | {"model_type": "pixtral"}),
    "llava": _wrapper(_LLAMA, _VISION),
    "gemma3": _wrapper(_LLAMA, _VISION),
    "llama4_text": Family(
        "layers", _ROUTED | {"num_local_experts": 4, "intermediate_size_mlp": 32}
    ),
    "qwen2_5_vl": _wrapper(_LLAMA | {"rope_parameters": _SECTIONS}, _QWEN_VISION),
    "qwen3_5": _wrapper(_DELTA, _QWEN_VISION),
    "bert": Family("encoder.layer", _MLP, "AutoModelForMaskedLM"),
    "electra": Family("encoder.layer", _MLP | {"embedding_size": 8}, "AutoModelForMaskedLM"),
    "modernbert": Family("layers", _MLP, "AutoModelForMaskedLM"),
    "fnet": Family("encoder.layer", _MLP, "AutoModelForMaskedLM"),
    "albert": Family(None, _MLP | {"embedding_size": 8}, "AutoModelForMaskedLM"),
    "xlm": Family(None, _PLAIN, "AutoModelForMaskedLM"),
    "t5": Family("block", _BASE | {"num_heads": 2, "d_kv": 8, "d_ff": 32}, "AutoModelForSeq2SeqLM"),
}


def save_family(name, folder, **changes):
    """Gives the whole model as well. Its random weights stand for trained ones."""
    family = ARCHITECTURES[name]
    config = transformers.AutoConfig.for_model(name, **deepcopy(family.settings) | changes)
    torch.manual_seed(0)
    model = getattr(transformers, family.auto).from_config(config).eval()
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    _tokenizer("bytes").save_pretrained(folder)
    return model.requires_grad_(False)
