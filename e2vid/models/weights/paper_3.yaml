# The last stage has the scenes and the large crops that helped the default model.
model:
  initial_weights: runs/paper/version_1/model.safetensors
  learning_rate: 1.5e-3
  weight_decay: 0.05
data:
  batch_size: 4
  windows: 12
  streams: 12
  scales: [1, 1, 2]
  batches_per_epoch: 1500
  training:
    scene: {gamma: [0.7, 1.7], gain: [0.6, 1.3], lighting: 0.35, blur_px: [0.0, 0.9]}
    sensor: {log_eps: [0.008, 0.2], highlights: [-0.8, 1.6]}
seed_everything: 3
trainer:
  max_epochs: 8
