# Chen et al. 2020, CIFAR-10 under the class-swap protocol.
model:
  class_path: UASD
  init_args:
    weight: 1
    warm_up: 0.2
    ramp_up: 0.4
    unlabelled_ratio: 1
    network: wrn-28-2
    normalisation: gcn-zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.001
    weight_decay: 0
    schedule: step
data:
  init_args: {batch_size: 50}
trainer:
  max_steps: 500000
