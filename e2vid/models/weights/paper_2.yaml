# The second stage, after paper.yaml: shorter windows, and a loss that asks for contrast.
model:
  initial_weights: runs/paper/version_0/model.safetensors
  loss: {ssim: 0.5, l1: 1, gradient: 3, contrast: 0.4}
  learning_rate: 3.0e-3
data:
  windows: 16
  batch_size: 3
  training: &training
    window_travel_px: [0.25, 2.0]
    window_noise: [0.02, 0.08]
  validation: *training
trainer:
  max_epochs: 12
