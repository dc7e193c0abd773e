# The default model's recipe. With --trainer.devices 2 it takes about two hours on two cores.
model:
  network:
    class_path: e2vid.models.pyramid.Pyramid
  loss:
    mse: 0
    vgg: 0
    l1: 2
    ssim: 0.6
    gradient: 2
    contrast: 0.7
    lpips: 3
    own: 0.5
    exposure: 0.3
    usual_mean: 0.42
    perceptual_from: 0.6
    perceptual_pictures: 3
    perceptual_side: 64
    perceptual_bfloat16: true  # false is faster on a processor without bfloat16
  scheme: many-to-many
  loss_every: 4
  also_scored: [1]
  optimiser: soap
  learning_rate: 1.6e-3
  weight_decay: 0.03
  warm_up: 0.01
data:
  day_photos: ../shared/data/photos/day
  night_photos: ../shared/data/photos/night
  noise: [../shared/data/noise/prophesee_hd_static.npz]
  batch_size: 4
  windows: 8
  sequences_per_scene: [1, 12]
  streams: 32
  scales: [1, 1.22, 2.5, 1, 3, 1.5, 1, 3]  # 1.5 and 2.5 train stride 2, and 3 stride 4
  batches_per_epoch: 1000
  training: &training
    height: 64
    width: 64
    head_start_px: 3
    window_travel_px: [0.4, 5.5]
    window_noise: [0.08, 0.25]
    stop_probability: 0.08
    stop_windows: [6, 80]
    light: {flicker_share: 0.05, flash_share: 0.04}
    scene:  # sharp: blurred targets teach blur
      night_share: 0.04
      drawn_share: 0.15
      marked_share: 0.3
      still_camera_share: 0.1
      resting_camera_share: 0.2
      objects: [0, 2]
      object_pace: [0.5, 2.5]
      spray_share: 0.04
      shadow_share: 0.2
      zoom: [0.35, 1.6]
      gamma: [0.8, 1.8]
      gain: [0.65, 1.3]
      lighting: 0.3
      blur_px: [0, 0]
      oversampling: [1, 1.8]
    sensor:  # with no lag, which hides where an edge is
      threshold: [0.13, 0.6]
      imbalance: 0.35
      mismatch: [0.03, 0.2]
      refractory_us: [20, 1000]
      log_eps: [0.005, 0.2]
      highlights: [-1.0, 1.0]
      missed: [-0.6, 0.25]
      dropout_share: 0.08
    noise:
      recorded: true_rate
      synthetic_share: 0.8
      rate_hz: [0.02, 5.0]
      light_dependence: [-0.5, 3.0]
  validation: {<<: *training, height: 96, width: 128}
  validation_sequences: 16
  validation_windows: 40
seed_everything: 2
trainer:
  devices: 1
  max_epochs: 25
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: default}
