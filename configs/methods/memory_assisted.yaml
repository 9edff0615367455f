# Chen et al. 2018, CIFAR-10.
model:
  class_path: MemoryAssisted
  init_args:
    weight: 1
    rate: 0.5
    ramp_up: 0
    unlabelled_ratio: 1
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: nesterov
    lr: 0.1
    weight_decay: 0
    schedule: linear
data:
  init_args: {batch_size: 50}
trainer:
  max_steps: 250000
