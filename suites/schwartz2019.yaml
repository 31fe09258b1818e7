# Schwartz, Toneva and Wehbe (2019), on your copy of the data: see docs/tuning.md.
# Copy this file and set the two paths. It is the published method, but cannot give the published
# numbers, which came from private files. It trains about 2,000 encoders, so it needs a GPU.
# Without MEG, remove `meg-transfer` and `joint`. It departs from the authors' code in these ways:
#
# - The public fMRI is neither smoothed nor masked to cortex, and its trend is fitted over time,
#   not rank.
# - Head-only epochs reuse the encoder's activations, so the encoder's own dropout is off in them.
# - The learning rate's schedule counts the last, partial batch of each epoch.
# - MEG is detrended and z-scored over all words. Word frequencies come from GUM, and content words
#   are model-labelled by a tagger trained on it.
# - A source subject who is also a target gets a new head.
# - The patterns under `examples` include the `_sticky` features, which the paper left out.
benchmarks:
  - use: wehbe2014
    path: ~/wehbe2014
    full_windows: true  # Keeps 299, 308, 232 and 329 scans of the four runs, as in the paper.
    high_pass: null
    detrend: 1
    metric: {scorers: [twenty_vs_twenty, pove]}
    examples:
      features:
        - {use: column, name: "Motion/*"}
        - {use: column, name: "Emotion/*"}
        - {use: column, name: "Part_of_speech/*"}

models:
  - &bert
    name: fine-tuned
    use: tuned
    checkpoint: google-bert/bert-base-uncased
    head_epochs: 10
    full_epochs: 20
    keep_weights: false
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]
    word_head:
      features: [word_length, {use: unigram, corpus: gum, lowercase: true}]
      tagger: {use: conllu, column: upos, corpus: {source: gum, format: conllu}}
      tags: [ADJ, ADV, AUX, NOUN, PRON, PROPN, VERB]

  - {<<: *bert, name: vanilla, full_epochs: 0, head_input: pooler}

  # The paper's source was its best-predicted participant. Which public file is theirs is not known.
  - <<: *bert
    name: participant-transfer
    stages:
      - {subjects: [1], head_epochs: 2, full_epochs: 18, seed: 0}
      - {subjects: each, full_epochs: 0, head_input: pooler}

  - <<: *bert
    name: meg-transfer
    stages:
      - data: &meg
          use: timeseries
          rows: words
          words: "~/wehbe2014/meg/words_run-{run}.csv"
          responses: "~/wehbe2014/meg/{subject}_run-{run}.npy"
          skip: ["+"]
          high_pass: null
          detrend: 1
      - {subjects: each}

  - {<<: *bert, name: joint, full_epochs: 50, stages: [{subjects: all, data: *meg}], seeds: [0]}
  - {<<: *bert, name: vanilla-long, head_epochs: 30, full_epochs: 0, seeds: [0]}

  # Not in the paper: a frozen baseline with the head and epochs of `fine-tuned`, and
  # participant-transfer from responses that no longer belong to their words.
  - {<<: *bert, name: frozen, head_epochs: 30, full_epochs: 0}
  - <<: *bert
    name: shuffled
    stages:
      - {subjects: [1], head_epochs: 2, full_epochs: 18, seed: 0, shuffle: 10}
      - {subjects: each, full_epochs: 0, head_input: pooler}

# Add `test: paper` and `sort: paper` for the paper's statistics: see docs/results.md.
compare:
  - a: fine-tuned
    b: vanilla
    metric: twenty_vs_twenty
    regions: ["Frontal_Inf_*", "Temporal_Sup_*", "Temporal_Mid_*", "Angular_*"]
  - {a: meg-transfer, b: fine-tuned, metric: twenty_vs_twenty}
  - {a: participant-transfer, b: vanilla, metric: twenty_vs_twenty}
  - {a: joint, b: vanilla-long, metric: twenty_vs_twenty}
  - {a: fine-tuned, b: frozen, metric: twenty_vs_twenty}
  - {a: participant-transfer, b: shuffled, metric: twenty_vs_twenty}
