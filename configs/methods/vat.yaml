# Miyato et al. 2018, CIFAR-10. The radius is epsilon = 8 over the root of 3,072 values.
model:
  class_path: VAT
  init_args:
    weight: 1
    entropy_weight: 1
    radius: 0.144
    ramp_up: 0
    unlabelled_ratio: 4
    network: cnn-13
    normalisation: zca
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.001
    weight_decay: 0
    schedule: linear
data:
  init_args: {batch_size: 32, labelled_in_pool: true}
trainer:
  max_steps: 200000
