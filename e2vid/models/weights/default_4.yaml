# The fourth stage adds the tone network and trains it alone, on many large takes.
model:
  network:
    init_args: {tone: 16}
  initial_weights: runs/default/version_2/model.safetensors
  trained_weights: tone
  scheme: many-to-one
  loss: {ssim: 0.7, l1: 1.5, gradient: 3, contrast: 0.3, exposure: 0.7}
  learning_rate: 4.0e-3
  warm_up: 0.03
data:
  batch_size: 4
  windows: 8
  sequences_per_take: [1.5, 14]
  streams: 24
  batches_per_epoch: 1700
  take:
    height: 160
    width: 192
    window_travel_px: [0.3, 3.0]
    stop_probability: 0.07
    stop_windows: [4, 80]
    scene: {objects: [0, 3], object_size: [0.12, 1.2]}
seed_everything: 4
trainer:
  max_epochs: 1
