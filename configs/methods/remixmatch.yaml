# Berthelot et al. 2020, CIFAR-10.
model:
  class_path: ReMixMatch
  init_args:
    weight: 1.5
    anchor_weight: 0.5
    rotation_weight: 0.5
    strong_views: 8
    ramp_up: 0.015625
    unlabelled_ratio: 1
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.02
    schedule: constant
    ema_decay: 0.999
data:
  init_args: {batch_size: 64, labelled_in_pool: true}
trainer:
  max_steps: 1048576
