# Training with random stops, and without.
method: grid
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.take.stop_probability: {values: [0, 0.8]}
  seed_everything: {values: [0, 1]}
