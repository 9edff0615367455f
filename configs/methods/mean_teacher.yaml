# Tarvainen and Valpola 2017, CIFAR-10 with CNN-13.
model:
  class_path: MeanTeacher
  init_args:
    weight: 100
    ramp_up: 0.267
    ema_decay: 0.999
    unlabelled_ratio: 11.5
    network: cnn-13
    normalisation: zca
    input_noise: 0.15
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: adam
    lr: 0.003
    weight_decay: 0
    schedule: gaussian
data:
  init_args: {batch_size: 8, labelled_in_pool: true}
trainer:
  max_steps: 150000
