# The first of three stages trains the cells with cheap losses, on each of two CPU cores.
model:
  network:
    class_path: e2vid.models.event_driven.EventDriven
    init_args: {tone: 16}
  trained_weights: (?!tone)
  loss:
    {mse: 0, vgg: 0, ssim: 0.8, l1: 1.2, gradient: 2, contrast: 0.4, crispness: 1, exposure: 0.4}
  scheme: many-to-many
  loss_every: 8
  also_scored: [1, 3]
  optimiser: soap
  learning_rate: 1.5e-3
  weight_decay: 0.05
  warm_up: 0.01
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 6
  windows: 40
  sequences_per_take: [1, 7]
  streams: 12
  scales: [1, 1, 1.7]
  batches_per_epoch: 1000
  take:
    height: 56
    width: 56
    head_start_px: 2
    window_travel_px: [0.2, 3.0]
    stop_probability: 0.22
    stop_windows: [12, 240]
    scene:
      night_share: 0.1
      drawn_share: 0.12
      still_camera_share: 0.22
      objects: [0, 2]
      object_pace: [0.4, 3.0]
      spray_share: 0.08
      zoom: [0.4, 2.0]
      gamma: [0.7, 2.0]
      gain: [0.55, 1.3]
      lighting: 0.4
    sensor:
      threshold: [0.11, 0.65]
      imbalance: 0.2
      mismatch: [0.02, 0.25]
      refractory_us: [20, 2000]
      log_eps: [0.005, 0.25]
      highlights: [-0.8, 1.6]
      bandwidth_hz: [100, 5000]
      flicker: [-0.15, 0.05]
      missed: [-0.2, 0.25]
      burst_share: 0.1
      dropout_share: 0.2
    noise:
      recorded: true_rate
      synthetic_share: 0.9
      rate_hz: [0.02, 5.0]
      light_dependence: [-0.5, 3.0]
  validation:
    height: 128
    width: 160
    window_travel_px: [0.3, 3.0]
    stop_probability: 0.13
    stop_windows: [4, 120]
    scene: {night_share: 0.08, drawn_share: 0.1, objects: [0, 2], gamma: [0.65, 1.7]}
    sensor: {mismatch: [0.02, 0.25], log_eps: [0.008, 0.3], bandwidth_hz: [100, 5000]}
    noise: {recorded: true_rate, synthetic_share: 0.85}
  validation_sequences: 24
  validation_windows: 60
seed_everything: 21
trainer:
  devices: 2
  max_epochs: 14
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: default}
