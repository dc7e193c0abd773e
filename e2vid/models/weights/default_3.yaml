# The third stage trains the tone network alone, on many large takes.
model:
  initial_weights: runs/default/version_1/model.safetensors
  trained_weights: tone
  scheme: many-to-one
  also_scored: [2]
  loss: {lpips: 0, l1: 1.5, contrast: 0.8, exposure: 0.9}
  learning_rate: 2.0e-3
  warm_up: 0.03
data:
  batch_size: 3
  windows: 8
  sequences_per_take: [1, 12]
  streams: 24
  scales: [1]
  take:
    height: 192
    width: 240
    window_travel_px: [0.3, 3.0]
    stop_probability: 0.05
    stop_windows: [4, 80]
    scene:  # as dark as cameras' own frames often are
      night_share: 0.12
      still_camera_share: 0.3
      objects: [0, 4]
      object_size: [0.1, 0.9]
      spray_share: 0.12
      zoom: [0.45, 2.2]
      gamma: [1.0, 2.3]
      gain: [0.45, 1.1]
seed_everything: 23
trainer:
  max_epochs: 4
