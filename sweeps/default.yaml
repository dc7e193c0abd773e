# A Bayesian search over the default model, on short runs.
method: bayes
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, e2vid/models/weights/default.yaml, --trainer.devices=1, "${args}"]
run_cap: 30
parameters:
  model.learning_rate: {distribution: log_uniform_values, min: 0.001, max: 0.01}
  model.network.init_args.hidden: {values: [32, 48, 64]}
  model.network.init_args.memory: {values: [16, 32]}
  model.network.init_args.screening: {distribution: log_uniform_values, min: 0.0002, max: 0.02}
  trainer.max_epochs: {value: 1}
