# Add `-c configs/wandb.yaml` to log to Weights & Biases as well.
trainer:
  logger:
    class_path: lightning.pytorch.loggers.WandbLogger
    init_args:
      project: shiftlearn
      log_model: false  # true uploads last.ckpt as an artifact
