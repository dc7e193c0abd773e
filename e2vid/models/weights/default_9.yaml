# The last stage fits the tone network to those cells, on large takes.
model:
  initial_weights: runs/default/version_7/model.safetensors
  trained_weights: tone
  scheme: many-to-one
  loss: {lpips: 2.5, perceptual_pictures: 3, exposure: 0.9}
  learning_rate: 1.0e-3
  warm_up: 0.03
data:
  batch_size: 3
  windows: 8
  sequences_per_take: [1, 10]
  streams: 24
  scales: [1]
  batches_per_epoch: 1000
  take:
    height: 192
    width: 240
    window_travel_px: [0.3, 3.0]
    stop_probability: 0.05
    stop_windows: [4, 80]
    scene:
      night_share: 0.12
      still_camera_share: 0.3
      objects: [0, 4]
      object_size: [0.1, 0.9]
      spray_share: 0.15
      zoom: [0.45, 2.2]
      gamma: [0.85, 2.2]
      gain: [0.5, 1.15]
seed_everything: 9
trainer:
  devices: 2
  max_epochs: 1
