# Yu et al. 2020, CIFAR-10: a round is one of their epochs of 1,024 steps.
model:
  class_path: MTCF
  init_args:
    weight: 75
    warm_up: 0.089
    rounds: 1024
    history: 10
    ramp_up: 1
    unlabelled_ratio: 1
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.02
    schedule: constant
    ema_decay: 0.999
data:
  init_args: {batch_size: 64}
trainer:
  max_steps: 1150976
