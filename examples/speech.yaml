# What does a speech model add to a text model, and the reverse?
#   python speech_features.py facebook/wav2vec2-base-960h alice.wav speech.npz
models:
  - {name: speech, use: precomputed, path: speech.npz}
  - {name: text, use: hf, checkpoint: openai-community/gpt2}
benchmarks:
  - alice
  - {name: beyond-text, use: alice, controls: [word_count, {model: text, layer: 6}]}
  - {name: beyond-speech, use: alice, controls: [word_count, {model: speech, layer: 6}]}
