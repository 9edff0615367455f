# Saito et al. 2021, CIFAR-10: a round is one of their epochs of 1,024 steps.
model:
  class_path: OpenMatch
  init_args:
    warm_up: 0.0195
    rounds: 502
    ramp_up: 0
    threshold: 0
    entropy_weight: 0.1
    consistency_weight: 0.5
    unlabelled_ratio: 2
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
  max_steps: 524288
