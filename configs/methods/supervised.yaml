# FixMatch's network, views and optimizer, without the pool. For the baseline of any other recipe,
# keep that recipe's config and add `--model Supervised`.
model:
  class_path: Supervised
  init_args:
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: nesterov
    lr: 0.03
    weight_decay: 0.0005
    schedule: fixmatch
    ema_decay: 0.999
data:
  init_args: {batch_size: 64}
trainer:
  max_steps: 1048576
