# Lee 2013, with the threshold and the optimizer of USB's CIFAR-10 recipe.
model:
  class_path: PseudoLabel
  init_args:
    threshold: 0.95
    weight: 1
    ramp_up: 0.4
    unlabelled_ratio: 1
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
