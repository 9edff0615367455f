# Guo et al. 2020, CIFAR-10 under the ratio protocol. Their weight of 10 and look-ahead of 0.001
# go with half a mean cross-entropy, so they are 20 and 0.0005 here.
model:
  class_path: D3SL
  init_args:
    weight: 20
    ramp_up: 1
    inner_lr: 0.0005
    meta_lr: 0.00006
    unlabelled_ratio: 1
    network: wrn-28-2
    normalisation: gcn-zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.0003
    weight_decay: 0
    schedule: constant
data:
  init_args: {batch_size: 50}
trainer:
  max_steps: 200000
