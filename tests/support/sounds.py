"""Simulated sounds, and tiny speech networks."""

import numpy as np
import soundfile
import torch
import transformers
from support.stories import FEW, story

FAMILIES = ("whisper", "wav2vec2", "hubert", "wavlm")
RATE = 8000


def save_speech_model(family, folder):
    """Frames are 20 ms apart, as in the real ones. NumPy's legacy generator never changes, so the
    weights follow no library's version."""
    if family == "whisper":
        sizes = {"d_model": 16, "num_mel_bins": 10, "max_source_positions": 50}
        for part in ("encoder", "decoder"):
            sizes |= {f"{part}_layers": 2, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 16}
        tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
        config = transformers.WhisperConfig(vocab_size=4, **tokens, **sizes)
        extractor = transformers.WhisperFeatureExtractor(feature_size=10, chunk_length=1)
    else:
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        sizes |= {"intermediate_size": 16, "conv_dim": [16, 16], "conv_stride": [40, 8]}
        sizes |= {"conv_kernel": [80, 9], "num_conv_pos_embeddings": 8}
        sizes |= {"num_conv_pos_embedding_groups": 2}
        if family == "hubert":  # As in the large models of all three.
            sizes |= {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
        config = transformers.AutoConfig.for_model(family, **sizes)
        extractor = transformers.Wav2Vec2FeatureExtractor()
    network, random = transformers.AutoModel.from_config(config), np.random.RandomState(0)
    for name, tensor in sorted(network.named_parameters()):
        mean = 1 if name.endswith("norm.weight") else 0
        tensor.data = torch.tensor(random.normal(mean, 0.2, tensor.shape), dtype=torch.float32)
    network.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return str(folder)


def tones(words, pitches, seconds):
    """A tone during each word, over faint noise."""
    sound = np.random.RandomState(0).normal(0, 0.003, round(seconds * RATE))
    for onset, duration, pitch in zip(words.onset, words.duration, pitches, strict=True):
        samples = np.arange(round(onset * RATE), round((onset + duration) * RATE))
        sound[samples] += 0.3 * np.sin(2 * np.pi * pitch * samples / RATE)
    return sound


def write_heard_study(rows="scans", seconds=60, runs="123"):
    """Each word is a high or a low tone, which its text does not tell. The responses follow that:
    each word's own or, for scans, as it was 4 s earlier. Gives the suite's entry."""
    random = np.random.RandomState(0)
    for seed, run in enumerate(runs):
        words = story(seconds, seed)
        high = np.repeat(np.random.RandomState(seed).choice([-1, 1], len(words)), 2)[: len(words)]
        words.to_csv(f"heard_{run}.csv", index=False)
        soundfile.write(f"heard_{run}.wav", tones(words, 1300 + 1000 * high, seconds), RATE)
        ago = np.arange(0, seconds, 2)[:, None] - (words.onset.to_numpy() + 0.1)
        signal = np.exp(-(((ago - 4) / 1.5) ** 2)) @ high if rows == "scans" else high
        noise = random.normal(0, 0.2, (len(signal), 2))
        np.save(f"heard_{rows}_{run}.npy", signal[:, None] / signal.std() * [1, 0] + noise)
    paths = {"words": "heard_{run}.csv", "audio": "heard_{run}.wav"}
    paths |= {"responses": f"heard_{rows}_{{run}}.npy", "regions": ["pitch", "noise"]}
    sampling = {"tr": 2} if rows == "scans" else {"rows": "words"}
    return {"use": "timeseries", **paths, **sampling, "folds": FEW, "simulated": True}
