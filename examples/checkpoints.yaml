# When, during training, does a model come to predict the brain?
cache: false  # Each checkpoint is read once, so keep its activations off the disk.
models:
  - name: pythia-step{step}
    use: hf
    checkpoint: EleutherAI/pythia-70m
    revision: step{step}
    matrix: {step: [0, 64, 512, 4000, 32000, 143000]}
benchmarks:
  - {use: alice, protocol: blocked-v2}
