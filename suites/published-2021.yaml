# The best layers' scores in Schrimpf et al. (2021), from github.com/mschrimpf/neural-nlp (MIT).
# Today's files and solver cannot give them exactly (docs/published-protocols.md), so each
# tolerance is the error that was published with the score. This downloads Brain-Score's files.
name: published-2021
models:
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2}
  - {name: bert, use: hf, checkpoint: google-bert/bert-base-uncased}
benchmarks:
  - {name: pereira, use: pereira2018, protocol: schrimpf2021}
  # The paper divided each electrode and region by a ceiling of its own.
  - {name: fedorenko, use: fedorenko2016, protocol: schrimpf2021, aggregation: {normalize: targets}}
  - {name: blank, use: blank2014, protocol: schrimpf2021, aggregation: {normalize: targets}}
expect:
  - {model: distilgpt2, benchmark: pereira, layer: 6, normalized: 0.807, tolerance: 0.124}
  - {model: distilgpt2, benchmark: fedorenko, layer: 3, normalized: 0.397, tolerance: 0.114}
  - {model: distilgpt2, benchmark: blank, layer: 5, normalized: 0.257, tolerance: 0.086}
  - {model: gpt2, benchmark: pereira, layer: 12, normalized: 0.826, tolerance: 0.168}
  - {model: gpt2, benchmark: fedorenko, layer: 8, normalized: 0.741, tolerance: 0.547}
  - {model: gpt2, benchmark: blank, layer: 10, normalized: 0.195, tolerance: 0.047}
  - {model: bert, benchmark: pereira, layer: 12, normalized: 0.571, tolerance: 0.072}
  - {model: bert, benchmark: fedorenko, layer: 7, normalized: 0.057, tolerance: 0.053}
  - {model: bert, benchmark: blank, layer: 12, normalized: 0.191, tolerance: 0.085}
