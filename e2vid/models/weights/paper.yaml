# The paper's layers, trained on one CPU core: larger windows, carried state, no VGG16.
model:
  network:
    class_path: e2vid.models.paper.SparseE2VID
    init_args:
      screening: 5.0e-4
      gradient_scale: 0.25
      window_rule: {events_per_pixel: 0.06, min_duration_us: 10000, max_events_per_pixel: 0.2}
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 1, gradient: 3, contrast: 0.5, exposure: 0}
  scheme: many-to-many
  loss_every: 8
  optimiser: soap
  learning_rate: 5.0e-3
  weight_decay: 0.03
  warm_up: 0.02
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 4
  windows: 16
  sequences_per_scene: [1, 12]
  streams: 12
  scales: [1, 1, 2]
  batches_per_epoch: 3000
  training: &training
    height: 56
    width: 56
    head_start_px: 2
    window_travel_px: [0.25, 2.0]
    window_noise: [0.02, 0.1]
    stop_probability: 0.4
    stop_windows: [2, 20]
    scene:
      night_share: 0.1
      drawn_share: 0.1
      still_camera_share: 0.05
      objects: [0, 2]
      zoom: [0.4, 1.6]
      gamma: [0.8, 1.7]
      gain: [0.65, 1.3]
      blur_px: [0, 0.5]
    sensor:
      threshold: [0.13, 0.55]
      imbalance: 0.15
      mismatch: [0.03, 0.2]
      refractory_us: [20, 1000]
      log_eps: [0.005, 0.15]
    noise: {recorded: stretched, synthetic_share: 0.7}
  validation: {<<: *training, height: 128, width: 160}
  validation_sequences: 16
  validation_windows: 40
trainer:
  max_epochs: 4
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: paper}
