# Does tuning on real fMRI add anything to a model's layers? docs/tuning.md has the result.
# The same readout is fitted to the tuned and to the untuned layers, inside each fold.
models:
  - {name: untuned, use: hf, checkpoint: &minilm sentence-transformers/all-MiniLM-L6-v2}
  - &tuned
    name: fine-tuned
    use: tuned
    checkpoint: *minilm
    score_by: readout
    head_controls: true
    head_input: mean
    head_epochs: 10
    full_epochs: 3
    head_learning_rate: 1e-3
    batch_size: 16
  - {<<: *tuned, name: shuffled, shuffle: 10}
benchmarks:
  - {use: alice, protocol: blocked-v2, folds: 6}
compare:
  - {a: fine-tuned, b: untuned}
  - {a: fine-tuned, b: shuffled}
