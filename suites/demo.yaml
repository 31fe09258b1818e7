# A first run, on simulated responses to generated sentences. Its scores say nothing of brains.
name: demo
models:
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  - name: distilgpt2-untrained
    use: hf
    checkpoint: distilbert/distilgpt2
    init: untrained
    seeds: [0, 1]
  - {name: length, use: features, features: [word_count, char_count]}
benchmarks:
  - simulated
