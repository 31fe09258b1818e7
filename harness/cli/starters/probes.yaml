# What does each layer of a model hold about words? A probe predicts a word's property from a layer.
#
# This suite runs as it is, and downloads the annotated corpus GUM. For a corpus of your own, name
# a file or folder of Penn trees under `corpus`. CoNLL-U works too, but has no `tree_depth`.
# `harness describe probe` lists every option.

models:
  # `checkpoint` is a name on the Hugging Face hub, or a folder.
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  # The same network with random weights shows what training adds.
  - {name: untrained, use: hf, checkpoint: distilbert/distilgpt2, init: untrained}

benchmarks:
  - name: my-probes
    use: probe
    corpus: gum
    sentences: 200            # More sentences give narrower intervals, and take longer.
    targets:                  # `harness list features` has the others.
      - pos12                 # The part of speech, in 12 classes.
      - unigram               # How rare the word is.
      - tree_depth            # How deep the word lies in its sentence's parse tree.
    offsets: [0]              # Write [-1, 0, 1] to predict the previous and the next word's too.
    identity: true            # Also reports the score from knowing only which word is read.
    # hold_out: word-types    # Add this to test only on words that the probe never saw.
