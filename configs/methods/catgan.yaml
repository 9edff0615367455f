# Springenberg 2016: his loss, with CNN-13 and the optimizer of Salimans et al. 2016.
model:
  class_path: CatGAN
  init_args:
    weight: 1
    ramp_up: 0
    generator_lr: 0.0003
    generator_width: 128
    unlabelled_ratio: 1
    network: cnn-13
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.0003
    momentum: 0.5
    weight_decay: 0
    schedule: linear
data:
  init_args: {batch_size: 100, labelled_in_pool: true}
trainer:
  max_steps: 600000
