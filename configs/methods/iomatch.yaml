# Li et al. 2023, CIFAR-10.
model:
  class_path: IOMatch
  init_args:
    threshold: 0.95
    open_threshold: 0.5
    warm_up: 0.004
    unlabelled_ratio: 7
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
  max_steps: 262144
