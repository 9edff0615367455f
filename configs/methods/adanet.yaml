# Wang et al. 2019, CIFAR-10.
model:
  class_path: ADANet
  init_args:
    weight: 1
    alpha: 1
    discriminator_width: 1024
    unlabelled_ratio: 1
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.001
    weight_decay: 0
    schedule: linear
data:
  init_args: {batch_size: 100, labelled_in_pool: true}
trainer:
  max_steps: 1024000
