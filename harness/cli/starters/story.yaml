# Which model best predicts the fMRI of people who heard or read your story?
#
# This suite needs the time of each word, and an array of scans by voxels or regions:
#
#   words/run-1.csv          with the columns word, onset and duration, in seconds
#   bold/sub-01_run-1.npy    one for each participant and run
#
# TextGrids, aligners' files, NIfTI, CIFTI and GIFTI work too. Put your own paths below, and check
# `tr` and `start` with care. `harness describe timeseries` lists every option.

models:
  # `checkpoint` is a name on the Hugging Face hub, or a folder.
  - {name: distilgpt2, use: hf, checkpoint: distilbert/distilgpt2}
  # The same network with random weights shows what training adds. Each seed is another draw.
  - {name: untrained, use: hf, checkpoint: distilbert/distilgpt2, init: untrained, seeds: [0, 1, 2]}
  # This baseline knows only how many words fall in each scan.
  - {name: word-rate, use: features, features: [word_count]}

benchmarks:
  - name: my-story
    use: timeseries
    protocol: blocked-v2      # Ranks models by what they predict beyond the word rate.
    # Participants and runs are found from the file names. Keep the quotes round the braces.
    words: "words/run-{run}.csv"
    responses: "bold/sub-{subject}_run-{run}.npy"
    tr: 2.0                   # The seconds from one scan to the next.
    start: 0                  # The time of the first scan, on the words' clock. If the story began
                              # 12 s after the first scan and its times count from there, write -12.
    # aligned: true           # Add this if everyone has the same columns, such as an atlas's
                              # regions. It gives more power, by fitting the participants' mean.
    # trim: [5, 0]            # Add this to drop scans at the start and the end of each run.
    # high_pass: null         # Add this if drift was removed already. The default is 128 s.
    # regions: [STG, IFG]     # Add this to name the region of each column.
    # description: Ten adults heard a story in fMRI.   # Add this to open the report's methods.
