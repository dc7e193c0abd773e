# A shipped model, trained on with your own recordings that have true frames:
# e2vid fit --config configs/finetune.yaml --data.recordings TRAIN --data.validation_recordings HELD_OUT
model:
  initial_weights: default  # which also gives the network
  loss: {mse: 0, vgg: 0, ssim: 0.5, l1: 2, gradient: 3, exposure: 0}
  scheme: many-to-many
  loss_every: 2
  learning_rate: 1.0e-4
  warm_up: 0.1
data:
  recordings: data/recordings
  recording_share: 0.5  # the rest is simulated, so that a few scenes are not learnt by heart
  batch_size: 4
  windows: 10
  sequences_per_scene: [2, 6]
  batches_per_epoch: 100
  training: &training {height: 80, width: 80}
  validation: *training
  validation_sequences: 8
  validation_windows: 20
trainer:
  max_epochs: 10
  gradient_clip_val: 1.0
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: finetune}
