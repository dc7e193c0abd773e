# The paper's second stage: goes after dsec_teacher.yaml.
model:
  network:
    init_args: {bins: 15, picture: none}
  teacher: runs/dsec_teacher/version_0/model.safetensors
trainer:
  max_epochs: 64
  logger:
    init_args: {name: dsec_student}
