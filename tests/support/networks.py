"""Tiny checkpoints as entries, and what a plain call to transformers gives for them."""

import torch
import transformers


def entry(folder, **options):
    return {"use": "hf", "checkpoint": str(folder), **options}


def plain(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()

    def states(ids):
        with torch.no_grad():
            return torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states)

    return tokenizer, states
