# Tran 2019, CIFAR-10: 96 labelled images, and 16 from the pool in six transforms.
model:
  class_path: SESEMI
  init_args:
    weight: 1
    unlabelled_ratio: 0.167
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: nesterov
    lr: 0.05
    weight_decay: 0.0005
    schedule: poly
data:
  init_args: {batch_size: 96, labelled_in_pool: true}
trainer:
  max_steps: 156250
