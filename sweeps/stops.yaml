# Training with random stops, and without.
method: grid
metric: {name: stop/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.training.stop_probability: {values: [0.8, 0]}
  seed_everything: {values: [0, 1, 2]}
