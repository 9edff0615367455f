# Sajjadi et al. 2016: their loss, on the network and optimizer of Laine and Aila 2017.
model:
  class_path: METM
  init_args:
    passes: 4
    weight: 1
    exclusivity_weight: 0.1
    ramp_up: 0
    unlabelled_ratio: 1
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.003
    weight_decay: 0
    schedule: gaussian
data:
  init_args: {batch_size: 50}
trainer:
  max_steps: 150000
