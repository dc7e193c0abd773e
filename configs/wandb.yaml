# Goes after another config, and sends the run to W&B as well as to its own folder.
trainer:
  logger+:
    - class_path: WandbLogger
      init_args: {project: sparse-e2vid}
