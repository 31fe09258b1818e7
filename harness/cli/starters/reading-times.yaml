# Whose surprisal best predicts your reading times? Surprisal is how unexpected a model finds a word.
#
# This suite needs a table (CSV, TSV, xlsx or Parquet) with a row for each reader and word:
#
#   reader,story,place,word,rt
#   r01,boar,1,If,412
#   r01,boar,2,you,388
#
# Keep the words' capitals and punctuation. Put your own file and column names below.
# `harness describe table` lists every option.

models:
  # `checkpoint` is a name on the Hugging Face hub, or a folder. Without `layers`, every layer is
  # scored too, which takes longer.
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2, layers: [surprisal]}
  # The same network with random weights should gain nothing.
  - {name: untrained, use: hf, checkpoint: distilbert/distilgpt2, init: untrained, layers: [surprisal]}

benchmarks:
  - name: my-times
    use: table
    protocol: regression      # Ranks models by what surprisal adds to length, frequency and position.
    domain: behaviour         # Write `brain` for ERP amplitudes, and remove `bounds` and `log`.
    path: times.csv           # A relative path starts at this file's folder.
    text: word                # The column of words.
    group: story              # A story or sentence is read as one text, and is held out whole.
    order: place              # The column that numbers the words of each story.
    subject: reader           # Remove this line if the table has one mean for each word.
    responses: rt             # The column to predict.
    bounds: [100, 3000]       # Times outside these are left out. These are milliseconds.
    log: true                 # Predicts the logarithm of the times.
    # language: de            # Add this for text that is not English, to get its word frequencies.
    # description: Ten adults read at their own pace.   # Add this to open the report's methods.
