# The second stage, after default.yaml. The first took dense events for darkness, and was faint.
model:
  initial_weights: runs/default/version_0/model.safetensors
  loss: {l1: 1.5, contrast: 0.2, exposure: 0.7}
  learning_rate: 2.0e-3
data:
  take:
    window_travel_px: [0.25, 3.5]
    scene:
      still_camera_share: 0.25
      gamma: [0.6, 1.6]
      gain: [0.65, 1.3]
      blur_px: [0.0, 0.7]
    sensor:
      threshold: [0.11, 0.65]
      log_eps: [0.008, 0.3]
      highlights: [-0.8, 1.6]
seed_everything: 2
trainer:
  max_epochs: 85
