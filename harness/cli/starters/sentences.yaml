# Which model best predicts the responses to your sentences?
#
# This suite needs a table (CSV, TSV, xlsx or Parquet) with a row for each sentence:
#
#   passage,sentence,roi_a,roi_b
#   1,The miller waited near the river.,0.41,-1.20
#   1,The old fox sang.,-0.73,0.35
#
# Put your own file and column names below. `harness describe table` lists every option.

models:
  # `checkpoint` is a name on the Hugging Face hub, or a folder.
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  # The same network with random weights shows what training adds. Each seed is another draw.
  - {name: untrained, use: hf, checkpoint: distilbert/distilgpt2, init: untrained, seeds: [0, 1, 2]}
  # This baseline knows only how long each sentence is.
  - {name: length, use: features, features: [word_count, char_count]}

benchmarks:
  - name: my-sentences
    use: table
    protocol: blocked-v2      # Ranks models by what they predict beyond length and position.
    path: responses.csv       # A relative path starts at this file's folder.
    text: sentence            # The column of sentences.
    responses: "roi_*"        # The columns to predict: a pattern, or a list such as [IFG, ATL].
    group: passage            # A passage is read as one text, and is held out whole.
                              # Remove that line if each sentence was shown alone.
    # subject: participant    # Add this if there is a row for each participant and sentence.
    # missing_values: [-999]  # Add this if a number stands for a missing response.
    # description: Ten adults read sentences in fMRI.   # Add this to open the report's methods.
