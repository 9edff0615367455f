# Van Amersfoort et al. 2020, CIFAR-10, with WRN-28-2 in place of their ResNet-18.
model:
  class_path: DUQ
  init_args:
    penalty_weight: 0.5
    length_scale: 0.1
    centroid_size: 512
    decay: 0.999
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: sgd
    lr: 0.05
    weight_decay: 0.0005
    schedule: tenths
data:
  init_args: {batch_size: 128}
trainer:
  max_steps: 39000
