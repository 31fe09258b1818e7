# What does a speech model add to a text model, and the reverse? Name your own files here.
models:
  - {name: speech, use: speech, checkpoint: facebook/wav2vec2-base-960h}
  - {name: text, use: hf, checkpoint: openai-community/gpt2}
benchmarks:
  - &story
    name: story
    use: timeseries
    audio: run-{run}.wav
    words: run-{run}.csv
    responses: run-{run}.npy
    tr: 2
    protocol: blocked-v2
  # A whole layer is too wide a control for partial_r, so read unique_r2.
  - <<: *story
    name: beyond-text
    headline: r
    controls: [word_count, loudness, mel, {model: text, layer: 6}]
  - <<: *story
    name: beyond-speech
    headline: r
    controls: [word_count, loudness, mel, {model: speech, layer: 6}]
