# The paper's recipe, for a GPU. docs/reproducing.md says where each setting comes from.
model:
  network: {class_path: e2vid.models.paper.SparseE2VID}
  loss: {mse: 0.2, vgg: 1.0, ssim: 1.0}
  scheme: many-to-one
  optimiser: adamw
  learning_rate: 1.0e-3
data:
  day_photos: data/coco/train2017
  night_photos: data/night
  noise: [data/noise]
  batch_size: 2
  windows: 25
  batches_per_epoch: 250
  workers: 4
  training: &training
    height: 180
    width: 240
    stop_probability: 0.8
    scene: {night_share: 0.3}
    noise: {recorded: stretched, synthetic_share: 0}
  validation: *training
trainer:
  max_epochs: 200
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: paper}
