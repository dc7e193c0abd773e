# Which noise to train with. unseen_noise/ssim scores each arm on another camera's.
method: grid
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.training.noise:
    values:
      - {recorded: stretched, synthetic_share: 0}  # Algorithm 1
      - {recorded: none, synthetic_share: 1}
  seed_everything: {values: [0, 1, 2]}
