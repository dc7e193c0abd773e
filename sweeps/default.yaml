# A Bayesian search over the default model, on short runs.
method: bayes
metric: {name: val/ssim, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, e2vid/models/weights/default.yaml, "${args}"]
run_cap: 30
parameters:
  model.learning_rate: {distribution: log_uniform_values, min: 0.0005, max: 0.005}
  model.network.init_args.decoder: {values: [16, 32]}
  data.training.sensor.imbalance: {min: 0.1, max: 0.5}
  trainer.max_epochs: {value: 1}
