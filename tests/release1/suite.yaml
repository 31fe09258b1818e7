# Every later version must run this suite, and give the scores in scores.csv. Never edit or
# regenerate the files in this folder. All the data are simulated. `export` is a tiny network with
# random weights that `tuned` trained on half of table.csv and exported.
name: release1
models:
  - &export {name: export, use: hf, checkpoint: ./export, layers: [0, 2], batch_tokens: 512}
  - <<: *export
    name: words-{words}
    context: {words: "{words}"}
    overflow: newest
    pooling: last
    final_norm: false
    matrix: {words: [0, 3]}
    benchmarks: [table]
  - {<<: *export, name: module, layers: ["h.0.mlp"], dtype: float64, benchmarks: [table]}
  - {<<: *export, name: pca, transforms: [concat, {use: pca, components: 3}], benchmarks: [table]}
  - {<<: *export, name: changed, texts: {path: texts.csv, missing: keep}, fit_on: export, benchmarks: [table]}
  - {name: arrays, use: precomputed, path: arrays.npz, save: [predictions, alphas], benchmarks: [table]}
  - name: features
    use: features
    features: [char_count, position, {use: unigram, corpus: simulated, pooling: sum}]
    cache: false
    benchmarks: [table, "lab*", story]
  # Seeded weights follow the version of torch, so these only have to run.
  - {<<: *export, name: seeded-untrained, init: untrained, seeds: [0, 1], benchmarks: [table]}
  - {<<: *export, name: seeded-gaussian, init: {use: gaussian, std: 1e-1, blocks: [0]}, benchmarks: [table]}
  - {name: seeded-tuned, use: tuned, checkpoint: ./export, head_epochs: 1, full_epochs: 0, benchmarks: [table]}
benchmarks:
  - name: table
    use: table
    path: table.csv
    text: sentence
    responses: "roi_*"
    group: passage
    simulated: true
    folds: &folds {count: 3, inner: 2}
    metric: {alphas: [1, 100, 1e4], scorers: [pove]}
    controls: {length: [word_count], rated: [rating]}
    examples: {features: [word_count], text: true}
  - &lab
    name: lab
    use: assembly
    path: lab.nc
    group: [passage]
    subject: subject
    region: roi
    simulated: true
    folds: *folds
    controls: []
    ceiling: leave-one-subject-out
    aggregation: {targets: median}
    significance: 19
  - {<<: *lab, name: lab-rsa, metric: rsa, ceiling: none, aggregation: {}, significance: null, layer_choice: test}
  - name: story
    use: timeseries
    words: words.csv
    responses: "bold-{subject}-{run}.csv"
    tr: 2
    trim: [1, 0]
    delays: [1, 2]
    simulated: true
    folds: *folds
  - {use: probe, corpus: simulated, sentences: 30, skip: 0, targets: [pos7, word_length], offsets: [0, 1], identity: true}
  - {use: selectivity, corpus: simulated, sentences: 100, skip: 0, samples: [12, 5, 5]}
  - {use: text_task, train: train.csv, test: test.csv, simulated: true}
  - {use: perplexity, corpus: simulated, sentences: 20}
compare:
  - {a: export, b: features, benchmark: table, metric: pove}
