# The shipped student: goes after configs/stereo/cpu_teacher.yaml and cpu_student.yaml.
model:
  learning_rate: 3.0e-3
data:
  also_validate: null
  source:
    init_args: {scenes: [1000, 48, 200]}
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 4
