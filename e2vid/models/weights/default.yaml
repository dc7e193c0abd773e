# The event-driven network, trained on one CPU core. default_2.yaml and default_3.yaml follow.
model:
  network:
    class_path: e2vid.models.event_driven.EventDriven
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 2, gradient: 3, exposure: 0.5}
  scheme: many-to-many
  loss_every: 4
  optimiser: soap
  learning_rate: 3.0e-3
  warm_up: 0.02
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 6
  windows: 16
  sequences_per_take: [1.5, 16]
  streams: 3
  batches_per_epoch: 300
  take: &take
    height: 64
    width: 64
    stop_probability: 0.15
    stop_windows: [4, 120]
    scene:
      night_share: 0.08
      drawn_share: 0.1
      still_camera_share: 0.2
      objects: [0, 2]
      zoom: [0.4, 2.0]
      gamma: [0.7, 1.8]
      gain: [0.6, 1.25]
    sensor:
      threshold: [0.09, 0.65]
      imbalance: 0.15
      mismatch: [0.02, 0.25]
      refractory_us: [20, 2000]
      log_eps: [0.005, 0.2]
      bandwidth_hz: [100, 5000]
      burst_share: 0.1
      dropout_share: 0.12
    noise: {recorded: true_rate, synthetic_share: 0.85}
  validation:
    <<: *take
    height: 128
    width: 160
  validation_sequences: 24
  validation_windows: 60
trainer:
  max_epochs: 50
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: default}
