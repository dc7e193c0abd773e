# Needs no data, and ends in two minutes.
method: grid
metric: {name: val/correlation, goal: maximize}
command: ["${env}", "${interpreter}", -m, e2vid, fit, --config, configs/quick.yaml, "${args}"]
parameters:
  model.learning_rate: {values: [0.0005, 0.005]}
  trainer.max_epochs: {value: 2}
