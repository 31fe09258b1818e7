# When does a language model predict the brain, before and after each word?
#
# The "Podcast" ECoG study: nine people heard a story of 30 minutes. Download its high-gamma files
# and its transcript from https://openneuro.org/datasets/ds005574 into ds005574/ beside this file.
# Its responses were never at hand: this suite has run only on simulated files in the same layout.
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2, layers: [8]}
  - {name: untrained, use: hf, checkpoint: openai-community/gpt2, layers: [8], init: untrained}
benchmarks:
  - name: podcast
    use: timeseries
    protocol: blocked-v2
    rows: words
    words: ds005574/stimuli/podcast_transcript.csv
    onset: start
    responses: "ds005574/derivatives/ecogprep/sub-{subject}/ieeg/sub-{subject}_task-podcast_desc-highgamma_ieeg.fif"
    sensors: [ecog]
    epoch: [-2, 2]
    bin: 0.03125  # 32 bins a second, as in the study's own code. Wider bins are quicker.
    controls: [char_count, unigram]
