# The third stage: farther back still, with longer stops, and with a batch on each of two cores.
model:
  initial_weights: runs/default/version_1/model.safetensors
  loss_every: 10
  learning_rate: 1.5e-3
data:
  batch_size: 5
  windows: 40
  batches_per_epoch: 1200
  take:
    stop_probability: 0.33
    stop_windows: [12, 240]
seed_everything: 12
trainer:
  devices: 2
  max_epochs: 4
