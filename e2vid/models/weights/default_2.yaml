# The second stage, after default.yaml: gradients go back twice as far, through more stops.
model:
  initial_weights: runs/default/version_0/model.safetensors
  loss_every: 8
  learning_rate: 1.6e-3
data:
  windows: 32
  sequences_per_take: [1, 10]
  batches_per_epoch: 900
  take:
    height: 48
    width: 48
    window_travel_px: [0.25, 2.5]
    stop_probability: 0.28
    stop_windows: [8, 160]
seed_everything: 11
trainer:
  max_epochs: 3
