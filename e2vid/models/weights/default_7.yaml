# The cells again, farther back than before, with darker scenes and sprays of bright specks.
model:
  initial_weights: runs/default/version_5/model.safetensors
  trained_weights: (?!tone)
  scheme: many-to-many
  loss: {lpips: 0, exposure: 0.4}
  learning_rate: 9.0e-4
  warm_up: 0.01
data:
  batch_size: 6
  windows: 48
  sequences_per_take: [1, 7]
  streams: 12
  scales: [1, 1, 1.7]
  batches_per_epoch: 1000
  take:
    height: 56
    width: 56
    stop_probability: 0.3
    stop_windows: [12, 240]
    scene:
      night_share: 0.1
      gamma: [0.7, 2.0]
      gain: [0.5, 1.3]
      lighting: 0.4
      objects: [0, 2]
      spray_share: 0.08
    sensor: {imbalance: 0.2, log_eps: [0.005, 0.25], flicker: [-0.15, 0.05], dropout_share: 0.18}
seed_everything: 7
trainer:
  devices: 2
  max_epochs: 8
