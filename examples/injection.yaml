# The experiment that Ware (2024) proposes: write a word feature into n units of an early layer of
# an untrained network, and probe the later layers for it. docs/models.md has the result.
models:
  - &plain
    name: unchanged
    use: hf
    checkpoint: openai-community/gpt2
    init: untrained
    layers: [1, 2, 4, 8, 12]
  - <<: *plain
    name: "{n} units"
    intervene:
      - {layers: 1, units: {use: random_units, units: "{n}"}, write: tree_depth}
    matrix: {n: [1, 4, 16, 64]}
benchmarks:
  - name: words
    use: probe
    corpus: {source: gum, files: GUM_news*}
    sentences: 200
    targets: [tree_depth]
    offsets: [0, -1]
    window: 256
