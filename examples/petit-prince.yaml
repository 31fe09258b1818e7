# Le Petit Prince: the mean fMRI of 49 people who heard it in English, in nine runs.
# The recordings are by Li et al. (2022, Scientific Data 9, 530; OpenNeuro ds003643), and their mean
# is by Christophe Pallier. Put a copy beside this file:
#   git clone https://github.com/chrplr/lpp_average_subject_en
#
# Its responses were never at hand. The file names, the pause marks and the TR come from that
# repository's README and averaging script and from other people's code that reads it, and this
# suite has been run only on simulated files in that layout. Before you trust a score, see that
# word rate predicts the auditory cortex.
models:
  - {name: gpt2, use: hf, checkpoint: openai-community/gpt2, layers: [0, 4, 8, 12]}
  - {name: word-rate, use: features, features: [word_count]}
benchmarks:
  - name: petit-prince
    use: timeseries
    protocol: blocked-v2
    words: "lpp_average_subject_en/annotation/lppEN_section{run}.TextGrid"
    skip: ["#", sil]
    responses: "lpp_average_subject_en/bold/lpp_en_avg49ss_run{run}_bold.nii.gz"
    mask: lpp_average_subject_en/mask_lpp_en.nii.gz
    tr: 2
    trim: [10, 10]    # the responses to the start and end of the sound
compare:
  - {a: gpt2, b: word-rate, metric: r}
