# The cells with LPIPS again, for sharpness, on finer textures.
model:
  initial_weights: runs/default/version_6/model.safetensors
  loss: {lpips: 4, perceptual_pictures: 4}
  loss_every: 6
  learning_rate: 4.0e-4
data:
  batch_size: 4
  windows: 30
  sequences_per_take: [1, 8]
  scales: [1, 1, 2]
  take:
    height: 64
    width: 64
    window_travel_px: [0.2, 2.5]
    stop_probability: 0.22
    scene: {zoom: [0.4, 1.8]}
seed_everything: 8
trainer:
  devices: 1
  max_epochs: 4
