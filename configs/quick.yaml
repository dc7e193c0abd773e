# Needs no data and no download, and visibly learns in two minutes: see the run's samples/ folder.
model:
  network:
    class_path: e2vid.models.paper.SparseE2VID
    init_args:
      screening: 5.0e-4
      gradient_scale: 0.25
      window_rule: {events_per_pixel: 0.2}
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 2, gradient: 3, exposure: 0}
  scheme: many-to-many
  loss_every: 4
  optimiser: soap
  learning_rate: 5.0e-3
  warm_up: 0.1
data:
  batch_size: 4
  windows: 12
  batches_per_epoch: 100
  training: &training
    height: 48
    width: 48
    window_travel_px: [0.5, 3.0]
    stop_probability: 0.1
    scene: {objects: [0, 1], still_camera_share: 0}
  validation:
    <<: *training
    height: 96
    width: 128
  validation_sequences: 8
  validation_windows: 20
trainer:
  max_epochs: 6
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: quick}
