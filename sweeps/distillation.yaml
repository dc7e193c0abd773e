# Stereo students of 2,500 steps, from one teacher's weights: taught by it, or not.
# Train the teacher first: e2vid ied2s fit --config configs/stereo/cpu_teacher.yaml
method: grid
metric: {name: val/2pe, goal: minimize}
program: e2vid
command:
  ["${env}", "${interpreter}", -m, "${program}", ied2s, fit, --config, configs/stereo/cpu_teacher.yaml,
   --config, configs/stereo/cpu_student.yaml, --trainer.max_epochs=10, --trainer.check_val_every_n_epoch=5,
   "${args}"]
parameters:
  model.weights:
    values:
      - {context: 1, focal: 0.6, deep: 1, logit: 1, consistency: 0.1}
      - {context: 0, focal: 0, deep: 0, logit: 0, consistency: 0}
  seed_everything: {values: [0, 1, 2]}
