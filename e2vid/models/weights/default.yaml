# The event-driven network's cells, trained on one CPU core. This first stage was stopped after 10
# of its epochs, and default_2.yaml went on from there.
model:
  network:
    class_path: e2vid.models.event_driven.EventDriven
  loss: {mse: 0, vgg: 0, ssim: 1, l1: 1, gradient: 4, contrast: 0.2, exposure: 0.4}
  scheme: many-to-many
  loss_every: 4
  optimiser: soap
  learning_rate: 3.0e-3
  weight_decay: 0.05
  warm_up: 0.01
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 6
  windows: 16
  sequences_per_take: [1.5, 16]
  streams: 12
  batches_per_epoch: 1800
  take: &take
    height: 56
    width: 56
    window_travel_px: [0.3, 3.0]
    stop_probability: 0.13
    stop_windows: [4, 120]
    scene:
      night_share: 0.08
      drawn_share: 0.1
      still_camera_share: 0.2
      objects: [0, 2]
      object_pace: [0.4, 3.0]
      zoom: [0.45, 2.2]
      gamma: [0.65, 1.7]
      gain: [0.6, 1.3]
      lighting: 0.3
      blur_px: [0.0, 0.8]
    sensor:
      threshold: [0.11, 0.65]
      imbalance: 0.15
      mismatch: [0.02, 0.25]
      refractory_us: [20, 2000]
      log_eps: [0.008, 0.3]
      highlights: [-0.8, 1.6]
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
  max_epochs: 15
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: default}
