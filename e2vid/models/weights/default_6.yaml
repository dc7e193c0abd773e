# The last stage trains the tone network again, on scenes as dark as cameras' own frames often are.
model:
  initial_weights: runs/default/version_4/model.safetensors
  trained_weights: tone
  scheme: many-to-one
  loss: {lpips: 1, perceptual_pictures: 2, exposure: 1.2}
  learning_rate: 1.5e-3
data:
  windows: 8
  sequences_per_take: [1.5, 10]
  streams: 24
  scales: [1]
  batches_per_epoch: 900
  take:
    height: 160
    width: 192
    stop_probability: 0.05
    stop_windows: [4, 80]
    scene: {night_share: 0.12, gamma: [0.85, 2.2], gain: [0.45, 1.2], objects: [0, 3]}
seed_everything: 6
trainer:
  devices: 1
