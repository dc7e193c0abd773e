# Training with 30% night photos, and with none.
method: grid
metric: {name: night/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.training.scene.night_share: {values: [0.3, 0]}
  seed_everything: {values: [0, 1, 2]}
