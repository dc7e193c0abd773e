# The paper's first stage on DSEC, for a GPU. docs/stereo.md says which settings are the paper's.
model:
  network:
    class_path: e2vid.stereo.network.StereoNetwork
    init_args: {bins: 0, picture: camera, max_disparity: 192}
data:
  source:
    class_path: Dsec
    init_args: {folder: data/dsec}
  crop: [256, 512]
  batch_size: 4
  workers: 8
trainer:
  max_epochs: 100
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: dsec_teacher}
