# Four small models, trained and untrained, on real and public data: three fMRI studies, the N400,
# reading times, grammar, bits per byte, and three properties of words. It is sized for two CPU cores.
name: open
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2}
  - {name: gpt2-untrained, use: hf, checkpoint: openai-community/gpt2, init: untrained}
  # A bidirectional model needs a pass for each word, so it is spared the long texts.
  - name: distilbert
    use: hf
    checkpoint: distilbert/distilbert-base-uncased
    benchmarks: [alice, pieman, concepts, words]
  - name: distilbert-untrained
    use: hf
    checkpoint: distilbert/distilbert-base-uncased
    init: untrained
    benchmarks: [alice, pieman, concepts, words]
  - {name: pythia-70m, use: hf, checkpoint: EleutherAI/pythia-70m}
  - {name: pythia-70m-untrained, use: hf, checkpoint: EleutherAI/pythia-70m, init: untrained}
  - name: smollm2-135m
    use: hf
    checkpoint: HuggingFaceTB/SmolLM2-135M
    layers: [0, 5, 10, 15, 20, 25, 30]
  - name: smollm2-135m-untrained
    use: hf
    checkpoint: HuggingFaceTB/SmolLM2-135M
    init: untrained
    layers: [0, 5, 10, 15, 20, 25, 30]
  - {name: word-rate, use: features, features: [word_count]}
  - {name: length-position, use: features, features: [word_count, char_count, position]}
  - {name: random-embedding, use: random_embedding}
benchmarks:
  - {use: alice, protocol: blocked-v2}
  - pieman
  - {name: concepts, use: pereira2018_concepts}
  # These three ask what surprisal adds to a baseline. A model that has none is scored by its best
  # layer, and flagged.
  - {name: n400, use: frank2015, measures: [N400]}
  - {name: reading-times, use: futrell2018, protocol: regression}
  - {name: maze, use: naturalstories_maze}
  - syntaxgym
  - {use: blimp, pairs: 20}
  - {use: perplexity, sentences: 120, passage: 10}
  - name: words
    use: probe
    corpus: {source: gum, files: GUM_news*}
    sentences: 200
    targets: [pos12, unigram, tree_depth]
    offsets: [0]
