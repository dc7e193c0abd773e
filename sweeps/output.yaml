# The paper's Fig. 3: a gradient that is integrated, against the image itself.
method: grid
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  model.network.init_args.output: {values: [gradient, image]}
  seed_everything: {values: [0, 1, 2]}
