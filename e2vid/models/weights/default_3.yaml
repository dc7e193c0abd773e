# The last stage, after default.yaml and default_2.yaml: LPIPS for sharpness, and darker scenes.
model:
  initial_weights: runs/default/version_1/model.safetensors
  loss: {lpips: 1.0, perceptual_pictures: 3, perceptual_bfloat16: true}
  learning_rate: 8.0e-4
data:
  take:
    scene: {gamma: [0.75, 1.8], gain: [0.55, 1.25]}
seed_everything: 3
trainer:
  max_epochs: 12
