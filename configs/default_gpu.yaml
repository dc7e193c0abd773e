# Goes after the default model's recipe, for larger crops and batches and longer gradients:
# e2vid fit --config e2vid/models/weights/default.yaml --config configs/default_gpu.yaml
model:
  network:
    init_args: {training_cells: 25600}
  loss: {perceptual_pictures: null, perceptual_side: null}
data:
  batch_size: 16
  windows: 16
  sequences_per_scene: [1, 8]
  streams: 6  # for each worker
  workers: 12
  training: {height: 128, width: 128}
trainer:
  accelerator: gpu
  devices: -1
  max_epochs: 100
  precision: bf16-mixed  # the memories stay in float32
