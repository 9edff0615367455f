# Shi et al. 2018 with a mean teacher, CIFAR-10. The weights and the rounds are our own.
model:
  class_path: TSSDL
  init_args:
    teacher_weight: 100
    ema_decay: 0.999
    warm_up: 0.2
    rounds: 50
    ramp_up: 0.4
    unlabelled_ratio: 3
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.003
    weight_decay: 0
    schedule: gaussian
data:
  init_args: {batch_size: 25}
trainer:
  max_steps: 150000
