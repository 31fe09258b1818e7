# Which trained weights does the prediction need? Each entry redraws one kind in every block.
models:
  - &intact {name: intact, use: hf, checkpoint: openai-community/gpt2}
  - <<: *intact
    name: without-{tensor}
    init: {use: gaussian, base: pretrained, std: 0.02, tensors: ["h.*.{tensor}.weight"]}
    matrix: {tensor: [attn.c_attn, attn.c_proj, mlp.c_fc, mlp.c_proj]}
    seeds: [0, 1, 2]
benchmarks:
  - {use: alice, protocol: blocked-v2}
