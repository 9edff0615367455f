# Wang et al. 2023, CIFAR-10.
model:
  class_path: FreeMatch
  init_args:
    fairness_weight: 0.01
    decay: 0.999
    unlabelled_ratio: 7
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: nesterov
    lr: 0.03
    weight_decay: 0.0005
    schedule: fixmatch
    ema_decay: 0.999
data:
  init_args: {batch_size: 64, labelled_in_pool: true}
trainer:
  max_steps: 1048576
