"""Writes a wav2vec 2.0 model's frames: python speech_features.py CHECKPOINT AUDIO.wav OUT.npz"""

import sys

import numpy as np
import torch
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import AutoModel

RATE = 16_000
STEP = 2 * RATE  # Each pass adds this much sound, so no frame hears more than 2 s ahead.
WINDOW = 8 * RATE


def main(checkpoint: str, audio: str, out: str) -> None:
    rate, sound = wavfile.read(audio)
    sound = resample_poly(sound.reshape(len(sound), -1).mean(axis=1), RATE, rate)
    sound = torch.tensor((sound - sound.mean()) / sound.std(), dtype=torch.float32)
    model = AutoModel.from_pretrained(checkpoint).eval()
    hop, times, frames = model.config.inputs_to_logits_ratio, [], []
    for new in range(0, len(sound), STEP):
        start = max(new + STEP - WINDOW, 0)
        with torch.no_grad():
            found = model(sound[None, start : new + STEP], output_hidden_states=True)
        layers = torch.cat(found.hidden_states).numpy()
        samples = start + hop * np.arange(layers.shape[1])
        times.append((samples[samples >= new] + hop / 2) / RATE)
        frames.append(layers[:, samples >= new])
    layers = {str(k): values for k, values in enumerate(np.concatenate(frames, axis=1))}
    np.savez(out, time=np.concatenate(times), **layers)


if __name__ == "__main__":
    main(*sys.argv[1:])
