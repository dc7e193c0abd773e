# The paper's second stage: goes after mvsec_teacher.yaml.
model:
  network:
    init_args: {bins: 5, picture: none}
  teacher: runs/mvsec_teacher/version_0/model.safetensors
trainer:
  max_epochs: 64
  logger:
    init_args: {name: mvsec_student}
