# How many words of context help to predict the brain?
models:
  - &trained
    name: gpt2-{words}
    use: hf
    checkpoint: openai-community/gpt2
    context: {words: "{words}"}
    matrix: {words: [0, 1, 4, 16, 64]}
  - {<<: *trained, name: "untrained-{words}", init: untrained}
  - {name: word-rate, use: features, features: [word_count]}
benchmarks:
  - {use: alice, protocol: blocked-v2}
