# The shipped student: goes after configs/stereo/cpu_teacher.yaml and cpu_student.yaml.
model:
  learning_rate: 3.0e-3
data:
  also_validate: null
trainer:
  max_epochs: 10
  check_val_every_n_epoch: 5
