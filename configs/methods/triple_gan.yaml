# Li et al. 2017, CIFAR-10.
model:
  class_path: TripleGAN
  init_args:
    weight: 100
    adversarial_weight: 0.005
    ramp_up: 0.08
    generator_lr: 0.0003
    generator_width: 128
    unlabelled_ratio: 1
    network: cnn-13
    views: {shift: 0.0625, rotate: 0, scale: 0}
    normalisation: zca
    optimizer: adam
    lr: 0.003
    weight_decay: 0
    schedule: linear
data:
  init_args: {batch_size: 100, labelled_in_pool: true}
trainer:
  max_steps: 500000
