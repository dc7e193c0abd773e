# The last stage steadies the exposure, through the one layer that sees the whole picture.
model:
  initial_weights: runs/default/version_3/model.safetensors
  trained_weights: tone.from_whole_picture
  loss: {lpips: 0, exposure: 2.5, usual_mean: 0.33}
  learning_rate: 2.0e-3
data:
  batches_per_epoch: 900
seed_everything: 25
