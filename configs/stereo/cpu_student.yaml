# Stage 2 on a CPU: goes after cpu_teacher.yaml.
model:
  network:
    init_args: {bins: 5, picture: none}
  teacher: runs/teacher/version_0/model.safetensors
  freeze_teacher: true
  learning_rate: 2.0e-3
trainer:
  logger:
    init_args: {name: student}
