# The time that many-to-one saves with the paper's loss, batch and sequence length.
method: grid
metric: {name: speed/sequences_per_s, goal: maximize}
program: e2vid
command: ["${env}", "${interpreter}", -m, "${program}", fit, --config, configs/ablation.yaml, "${args}"]
parameters:
  data.also_validate: {value: "null"}
  data.batch_size: {value: 2}
  data.batches_per_epoch: {value: 8}
  data.validation_recordings: {value: "null"}
  data.validation_sequences: {value: 1}
  data.windows: {value: 25}
  model.loss: {value: {mse: 0.2, vgg: 1, ssim: 1, l1: 0, gradient: 0}}
  model.scheme: {values: [many-to-one, many-to-many]}
  seed_everything: {values: [0, 1, 2]}
  trainer.max_epochs: {value: 2}  # the last is timed, after the kernels have loaded
