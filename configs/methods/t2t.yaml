# Huang et al. 2021, CIFAR-10.
model:
  class_path: T2T
  init_args:
    warm_up: 0.2
    rounds: 10
    ramp_up: 0.16
    threshold: 0.8
    temperature: 0.4
    rotation_weight: 1
    unlabelled_ratio: 5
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
  max_steps: 250000
