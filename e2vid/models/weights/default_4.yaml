# The fourth stage calms the tone network, whose contrast term overstates what it only guesses.
model:
  initial_weights: runs/default/version_2/model.safetensors
  loss: {mse: 4, lpips: 2, perceptual_pictures: 3, contrast: 0.2, exposure: 1.2}
  learning_rate: 7.0e-4
data:
  batch_size: 4
  batches_per_epoch: 1500
  take:
    scene: {gamma: [0.9, 2.2], gain: [0.5, 1.15]}
    noise: {light_dependence: [-1.0, 3.0]}
seed_everything: 24
trainer:
  devices: 1
  max_epochs: 1
