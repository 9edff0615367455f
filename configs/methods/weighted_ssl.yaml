# Zhao et al. 2022, with implicit gradients. The network and the length are our own.
model:
  class_path: WeightedSSL
  init_args:
    gradient: implicit
    clusters: 20
    weighted_norm: true
    period: 3
    unlabelled_ratio: 4
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.002
    weight_decay: 0
    schedule: step
data:
  init_args: {batch_size: 64}
trainer:
  max_steps: 100000
