# Stage 2 on a CPU, which makes the shipped student: goes after cpu_teacher.yaml.
model:
  network:
    init_args: {bins: 5, picture: none}
  teacher: runs/teacher/version_0/model.safetensors
  freeze_teacher: true
trainer:
  max_epochs: 36
  check_val_every_n_epoch: 6
  logger:
    init_args: {name: student}
