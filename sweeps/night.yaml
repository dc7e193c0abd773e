# Training with 30% night photos, and with none.
method: grid
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.take.scene.night_share: {values: [0, 0.3]}
  seed_everything: {values: [0, 1]}
