# Does word order matter? The model reads scrambled sentences; the people read the real ones.
#   harness stimuli scrambled.yaml
#   python scramble.py stimuli/sentences.csv scrambled.csv
models:
  - &intact {name: intact, use: hf, checkpoint: openai-community/gpt2, layers: [0, 3, 6, 9, 12]}
  - <<: *intact
    name: "{change}"
    texts: {path: scrambled.csv, text: "{change}"}
    matrix: {change: [bare, swapped, shuffled, other-words]}
  - <<: *intact
    name: "{change}-fit-on-bare"
    texts: {path: scrambled.csv, text: "{change}"}
    fit_on: bare
    matrix: {change: [bare, swapped, shuffled, other-words]}
benchmarks:
  - name: sentences
    use: table
    protocol: blocked-v2
    path: bold_response_LH.csv
    text: sentence
    responses: "lang_LH_*"
