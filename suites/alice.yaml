# A first run on real fMRI: 27 people heard the first chapter of Alice in Wonderland.
# Does a small language model predict their responses better than the same model untrained?
name: alice
models:
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  - {name: distilgpt2-untrained, use: hf, checkpoint: distilbert/distilgpt2, init: untrained}
benchmarks:
  - {use: alice, protocol: blocked-v2}
