# What does a speech model add to a text model, and the reverse?
#   python speech_features.py facebook/wav2vec2-base-960h alice.wav speech.npz
models:
  - {name: speech, use: precomputed, path: speech.npz}
  - {name: text, use: hf, checkpoint: openai-community/gpt2}
benchmarks:
  - &alice {use: alice, protocol: blocked-v2}
  # A whole layer is too wide a control for partial_r, so read unique_r2.
  - {<<: *alice, name: beyond-text, headline: r, controls: [word_count, {model: text, layer: 6}]}
  - {<<: *alice, name: beyond-speech, headline: r, controls: [word_count, {model: speech, layer: 6}]}
