# A first run, on generated sentences and simulated responses. Its scores say nothing of brains.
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
  - {use: simulated, protocol: blocked-v2}
  - name: simulated-words
    use: probe
    corpus: simulated
    sentences: 100
    skip: 20
    targets: [pos12, tree_depth]
    offsets: [0, 1]
    identity: true
