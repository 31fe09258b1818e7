# The study of Ware (2024) at its full size: 21 models and 345 layers. It needs a GPU, since each
# word ends a window of its own. For a laptop, see ware2024-open.
#
# OntoNotes 5 (english_v12) is licensed by the LDC. Put your copy at ~/ontonotes, with its training
# split in ~/ontonotes/train, or change the paths. docs/input-files.md lists its formats. Its first
# 500 sentences may hold fewer than the 375 adverbs that `selectivity` draws. If so, raise
# `sentences`.
#
# The suite departs from the author's code in three ways. To follow the code instead:
#
# - The classifier is converged, with an L2 penalty. Set `metric: saga`.
# - Tree depth is clipped at 17, as in the thesis. Write `{use: tree_depth, clip: 14}`.
# - Function words have closed-class tags. Give `function_words` a file of NLTK's stop words and the
#   clitics.
name: ware2024
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2}
  - {name: gpt2-xl, use: hf, checkpoint: openai-community/gpt2-xl}
  - name: gpt2-xl-untrained
    use: hf
    checkpoint: openai-community/gpt2
    config: {n_layer: 48, n_embd: 1600, n_head: 25}
    init: untrained-2021
  - name: gpt2-untrained
    use: hf
    checkpoint: openai-community/gpt2
    init: untrained-2021
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8]
  - name: gpt2-gaussian
    use: hf
    checkpoint: openai-community/gpt2
    init: {use: gaussian, std: 0.2, blocks: [0]}
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8]
benchmarks:
  - use: probe
    protocol: ware2024
    corpus: ~/ontonotes/train
    sentences: 500
    skip: 386  # The words in GPT-2's first 511 tokens.
    window: 512
    stride: 1
    targets:
      - {use: unigram, corpus: ~/ontonotes}
      - {use: bigram, corpus: ~/ontonotes}
      - {use: trigram, corpus: ~/ontonotes}
      - word_order
      - tree_depth
      - pos51
      - pos12
      - pos7
      - function_content
  - use: selectivity
    corpus: ~/ontonotes/train
    sentences: 500
    skip: 386
    window: 512
    stride: 1
  - {use: pereira2018, protocol: schrimpf2021}
  - {use: blank2014, protocol: schrimpf2021}
