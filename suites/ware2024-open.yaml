# The probes and selective neurons of Ware (2024), on open data and at a laptop's size:
# GPT-2 alone, three seeds, the news genre of GUM, and windows that move by half their length.
name: ware2024-open
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2}
  - name: gpt2-untrained
    use: hf
    checkpoint: openai-community/gpt2
    init: untrained-2021
    seeds: [0, 1, 2]
  - name: gpt2-gaussian
    use: hf
    checkpoint: openai-community/gpt2
    init: gaussian
    seeds: [0, 1, 2]
  # Knows which word it reads and nothing else, so it shows what word identity alone can do.
  - {name: random-embedding, use: random_embedding, width: 768}
benchmarks:
  - use: probe
    corpus: {source: gum, files: GUM_news*}
    sentences: 380
    identity: true
  # All of the genre, since 380 sentences hold too few adverbs for the samples.
  - use: selectivity
    corpus: {source: gum, files: GUM_news*}
    types: 20
    without_commonest: 3
  # Twenty word types can seldom reach p < 0.001. This shares the activations of the one above.
  - name: selectivity-lenient
    use: selectivity
    corpus: {source: gum, files: GUM_news*}
    types: 20
    without_commonest: 3
    metric: {alpha: 0.05}
