# The records beside this file are of format 1, on simulated data. Never regenerate them.
name: format1
models:
  - {name: length, use: features, features: [word_count, char_count]}
  - {name: random, use: random_embedding, width: 8, seeds: [0, 1]}
benchmarks:
  - {use: simulated, passages: 12, folds: {count: 3, inner: 2}}
