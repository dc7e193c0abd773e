# What the ablations in sweeps/ start from: the paper's layers and choices, in four minutes of a core.
model:
  network:
    class_path: e2vid.models.paper.SparseE2VID
    init_args:
      screening: 5.0e-4
      gradient_scale: 0.25
      window_rule: {events_per_pixel: 0.2}
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 2, gradient: 3, exposure: 0}
  scheme: many-to-one
  optimiser: soap
  learning_rate: 5.0e-3
  warm_up: 0.03
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  validation_share: 0.4  # five night photos
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  unseen_noise: [../shared/data/noise/libcaer_vga_noise.npz]
  batch_size: 3
  windows: 16
  sequences_per_scene: [1, 6]
  streams: 4
  batches_per_epoch: 3000
  training: &training
    height: 48
    width: 48
    window_travel_px: [0.5, 3.0]
    stop_probability: 0.8
    stop_windows: [2, 8]
    scene: {night_share: 0.3, objects: [0, 1], still_camera_share: 0}
    noise: {recorded: stretched, synthetic_share: 0}
  validation: &day
    <<: *training
    height: 64
    width: 64
    stop_probability: 0
    scene: {night_share: 0, objects: [0, 1], still_camera_share: 0}
    noise: {recorded: true_rate, synthetic_share: 0}
  also_validate:
    stop: {<<: *day, stop_probability: 1, stop_windows: [16, 16]}
    night: {<<: *day, scene: {night_share: 1, objects: [0, 1], still_camera_share: 0}}
  validation_sequences: 40
  validation_windows: 25
  validation_recordings: [../shared/data/clips, "suite:stop", "suite:night", "suite:hd"]
  real_lpips: false
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
  enable_progress_bar: false
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: ablation}
