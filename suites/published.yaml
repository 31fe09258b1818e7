# The scores that brainscore-language pins in its own tests, with its tolerance. This downloads
# Brain-Score's files. See docs/published-protocols.md for what has and has not been confirmed.
name: published
models:
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2, layers: [6]}
  - {name: openai-gpt, use: hf, checkpoint: openai-community/openai-gpt, layers: [12]}
benchmarks:
  - {name: pereira243-linear, use: pereira2018, experiment: 243sentences, protocol: brainscore-linear}
  - {name: tuckute-ridge, use: tuckute2024, protocol: brainscore-ridge}
  # No score is expected here: Brain-Score's 0.310 is not reproduced, and this gives about 0.329.
  - {name: futrell, use: futrell2018, source: brainscore, protocol: brainscore-pearsonr, stride: 64}
expect:
  - {model: distilgpt2, benchmark: pereira243-linear, normalized: 0.82228507, tolerance: 0.005}
  - {model: openai-gpt, benchmark: tuckute-ridge, score: 0.337, tolerance: 0.005}
