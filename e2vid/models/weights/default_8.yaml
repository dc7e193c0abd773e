# LPIPS again, for sharpness.
model:
  initial_weights: runs/default/version_6/model.safetensors
  loss: {lpips: 2.5, perceptual_pictures: 4}
  loss_every: 6
  learning_rate: 4.0e-4
data:
  batch_size: 4
  windows: 30
  scales: [1, 1, 2]
  batches_per_epoch: 800
  take:
    height: 64
    width: 64
    stop_probability: 0.22
seed_everything: 8
trainer:
  max_epochs: 1
