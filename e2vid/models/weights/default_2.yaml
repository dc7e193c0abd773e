# The second stage, after default.yaml, sharpens the cells with LPIPS.
model:
  initial_weights: runs/default/version_0/model.safetensors
  loss: {lpips: 5, perceptual_pictures: 4, perceptual_side: 64, perceptual_bfloat16: true}
  loss_every: 7
  learning_rate: 6.0e-4
data:
  batch_size: 4
  windows: 28
  sequences_per_take: [1, 8]
  scales: [1, 1, 2]
  take:
    height: 64
    width: 64
    window_travel_px: [0.12, 3.0]
    stop_probability: 0.17
    scene: {zoom: [0.4, 1.8]}
seed_everything: 22
trainer:
  max_epochs: 13
