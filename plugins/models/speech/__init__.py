"""Networks that hear the audio: Whisper's encoder, wav2vec 2.0, HuBERT and WavLM."""
