# The design of Schwartz, Toneva and Wehbe (2019) on open data, on a short schedule.
# The subjects are the first three by number: s18 is the source, and s22 and s23 are scored.
models:
  - &vanilla
    name: vanilla
    use: tuned
    checkpoint: distilbert/distilbert-base-uncased
    head_epochs: 10
    full_epochs: 0
    head_learning_rate: 1e-3
    precision: bfloat16  # Use float32 on a CPU without bfloat16 instructions, where it is faster.
  - {<<: *vanilla, name: frozen, head_epochs: 15}
  - {<<: *vanilla, name: fine-tuned, full_epochs: 5, export: encoders}
  - <<: *vanilla
    name: participant-transfer
    stages:
      - {data: {use: alice, subjects: [s18]}, full_epochs: 5}
      - {subjects: each}
  - <<: *vanilla
    name: shuffled
    stages:
      - {data: {use: alice, subjects: [s18]}, full_epochs: 5, shuffle: 10}
      - {subjects: each}
  - {name: ridge, use: hf, checkpoint: distilbert/distilbert-base-uncased}
benchmarks:
  - use: alice
    subjects: [s22, s23]
    folds: 4
    metric: {scorers: [twenty_vs_twenty, pove]}
    examples: {features: [{use: pos12, corpus: gum}], text: true}
compare:
  - {a: fine-tuned, b: frozen}
  - {a: participant-transfer, b: shuffled}
