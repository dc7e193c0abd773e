# Goes after the default model's recipe, for larger crops and batches and longer gradients:
# e2vid fit --config e2vid/models/weights/default.yaml --config configs/default_gpu.yaml
model:
  network:
    init_args: {training_cells: 25600}
  loss: {lpips: 4, perceptual_from: 0, perceptual_pictures: 128, perceptual_side: 80}
  learning_rate: 4.0e-3
  warm_up: 0.02
  cuda_graphs: true
data:
  batch_size: 24
  windows: 32
  sequences_per_scene: [1, 8]
  streams: 8  # for each worker
  scales: [1, 1.667, 3.5, 1, 1.667, 2.33, 1.667, 3.5]  # 2.33 trains stride 2, and 3.5 stride 4
  batches_per_epoch: 2500
  workers: 14
  training:
    height: 96
    width: 96
    window_travel_px: [0.35, 5.0]
    stop_probability: 0.15
    scene: {resting_camera_share: 0.3}
    sensor: {dropout_share: 0.12}
trainer:
  accelerator: gpu
  benchmark: true
  max_epochs: 6
  enable_progress_bar: false  # it would wait for the GPU at each step
