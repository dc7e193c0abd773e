# The paper's first stage on MVSEC, for a GPU. docs/stereo.md says which settings are the paper's.
model:
  network:
    class_path: e2vid.stereo.network.StereoNetwork
    init_args: {bins: 0, picture: camera, max_disparity: 48}
data:
  source:
    class_path: Mvsec
    init_args:
      folder: data/mvsec
      split: 1
      calibration: [data/mvsec/left.yaml, data/mvsec/right.yaml]
  crop: [256, 336]
  batch_size: 4
  workers: 8
trainer:
  max_epochs: 100
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: mvsec_teacher}
