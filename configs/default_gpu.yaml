# Goes after the default model's recipe, for larger crops and batches and longer gradients:
# e2vid fit --config e2vid/models/weights/default.yaml --config configs/default_gpu.yaml
model:
  network:
    init_args: {training_cells: 25600}
  loss: {perceptual_from: 0, perceptual_pictures: 48, perceptual_side: 96}
  learning_rate: 3.5e-3
  warm_up: 0.02
  cuda_graphs: false  # true should be faster, and is untested
data:
  batch_size: 20
  windows: 20
  sequences_per_scene: [1, 9]
  streams: 8  # for each worker
  scales: [1, 1.66, 3.5, 1, 1.66, 2.33, 1, 3.5]  # 2.33 trains stride 2, and 3.5 stride 4
  batches_per_epoch: 2500
  workers: 14
  training: {height: 96, width: 96, window_travel_px: [0.35, 5.0]}
trainer:
  accelerator: gpu
  max_epochs: 8
  enable_progress_bar: false  # it would wait for the GPU at each step
