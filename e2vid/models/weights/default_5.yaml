# The fifth stage trains the cells again, under the fixed tone network, with LPIPS for sharpness.
model:
  initial_weights: runs/default/version_3/model.safetensors
  trained_weights: (?!tone)
  scheme: many-to-many
  loss_every: 8
  loss:
    ssim: 1
    lpips: 2.5
    perceptual_pictures: 4
    perceptual_side: 64
    perceptual_bfloat16: true
  learning_rate: 5.0e-4
data:
  batch_size: 4
  windows: 32
  sequences_per_take: [1, 8]
  streams: 12
  scales: [1, 1, 2]
  batches_per_epoch: 1500
  take:
    height: 64
    width: 64
    window_travel_px: [0.25, 2.5]
    stop_probability: 0.25
    stop_windows: [12, 240]
    scene: {objects: [0, 2], object_size: [0.2, 1.2]}
seed_everything: 5
