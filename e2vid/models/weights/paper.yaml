# The paper's layers, trained on one CPU core: larger windows, carried state, no VGG16.
# This first stage was stopped after 25 of its epochs, and paper_2.yaml went on from there.
model:
  network:
    class_path: e2vid.models.paper.SparseE2VID
    init_args:
      screening: 5.0e-4
      gradient_scale: 0.25
      window_rule: {events_per_pixel: 0.06, min_duration_us: 10000, max_events_per_pixel: 0.2}
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 2, gradient: 3, exposure: 0}
  scheme: many-to-many
  loss_every: 4
  optimiser: soap
  learning_rate: 3.0e-3
  warm_up: 0.04
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 4
  windows: 12
  sequences_per_scene: [1.5, 16]
  streams: 3
  batches_per_epoch: 300
  training: &training
    height: 64
    width: 64
    window_travel_px: [0.5, 3.0]
    window_noise: [0.05, 0.2]
    stop_probability: 0.1
    stop_windows: [2, 20]
    scene:
      night_share: 0.08
      drawn_share: 0.1
      objects: [0, 2]
      zoom: [0.4, 2.0]
      gamma: [0.85, 1.8]
      gain: [0.6, 1.15]
    sensor:
      threshold: [0.12, 0.6]
      imbalance: 0.15
      mismatch: [0.02, 0.25]
      refractory_us: [20, 2000]
      log_eps: [0.003, 0.1]
      bandwidth_hz: [100, 5000]
    noise: {recorded: true_rate, synthetic_share: 0.85}
  validation:
    <<: *training
    height: 128
    width: 160
  validation_sequences: 16
  validation_windows: 40
trainer:
  max_epochs: 60
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: paper}
