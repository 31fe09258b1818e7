# Four small models, trained and untrained, on real and openly licensed data: fMRI during a story,
# reading times, bits per byte, and three properties of words. It is sized for two CPU cores.
name: open
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2}
  - {name: gpt2-untrained, use: hf, checkpoint: openai-community/gpt2, init: untrained}
  - {name: bert, use: hf, checkpoint: google-bert/bert-base-uncased}
  - {name: bert-untrained, use: hf, checkpoint: google-bert/bert-base-uncased, init: untrained}
  - {name: pythia-70m, use: hf, checkpoint: EleutherAI/pythia-70m}
  - {name: pythia-70m-untrained, use: hf, checkpoint: EleutherAI/pythia-70m, init: untrained}
  - name: smollm2-135m
    use: hf
    checkpoint: HuggingFaceTB/SmolLM2-135M
    layers: [0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30]
  - name: smollm2-135m-untrained
    use: hf
    checkpoint: HuggingFaceTB/SmolLM2-135M
    init: untrained
    layers: [0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30]
  - {name: word-rate, use: features, features: [word_count]}
  - {name: length-position, use: features, features: [word_count, char_count, position]}
  - {name: random-embedding, use: random_embedding}
benchmarks:
  - {use: alice, protocol: blocked-v2}
  # What surprisal adds to a baseline. A model that has none is scored by its best layer, and flagged.
  - {name: reading-times, use: futrell2018, protocol: regression}
  - {use: perplexity, sentences: 120, passage: 10}
  - name: words
    use: probe
    corpus: {source: gum, files: GUM_news*}
    sentences: 200
    targets: [pos12, unigram, tree_depth]
    offsets: [0]
