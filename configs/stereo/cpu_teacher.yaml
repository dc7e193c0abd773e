# Stage 1 on a CPU: a small image network, on simulated layers.
model:
  network:
    class_path: e2vid.stereo.network.StereoNetwork
    init_args:
      {bins: 0, picture: camera, width: 8, blocks: [1, 2, 1, 1], max_disparity: 64, volume: compared}
  optimiser: soap
  learning_rate: 3.0e-3
data:
  source:
    class_path: Layered
    init_args: {photos: ../shared/data/photos/day, height: 48, width: 256}
  also_validate:
    class_path: Middlebury
    init_args: {folder: ../shared/data/stereo}
  crop: [48, 256]
  batch_size: 2
  batches_per_epoch: 250
trainer:
  max_epochs: 6
  check_val_every_n_epoch: 2
  gradient_clip_val: 5.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: teacher}
