# A loss on the last picture, against one on every picture. scheme_time.yaml times them.
method: grid
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  model.scheme: {values: [many-to-one, many-to-many]}
  seed_everything: {values: [0, 1, 2]}
