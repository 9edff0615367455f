# Salimans et al. 2016, CIFAR-10, with CNN-13 as the classifier.
model:
  class_path: FeatureMatchingGAN
  init_args:
    weight: 1
    generator_lr: 0.0003
    generator_width: 128
    unlabelled_ratio: 1
    input_noise: 0
    network: cnn-13
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.0003
    momentum: 0.5
    weight_decay: 0
    schedule: linear
    ema_decay: 0.9999
data:
  init_args: {batch_size: 100, labelled_in_pool: true}
trainer:
  max_steps: 600000
