# Needs no data, and ends in two minutes.
method: grid
metric: {name: val/correlation, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/quick.yaml, "${args}"]
parameters:
  model.learning_rate: {values: [0.0005, 0.005]}
  trainer.max_epochs: {value: 2}
