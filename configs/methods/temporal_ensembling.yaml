# Laine and Aila 2017, CIFAR-10 with 4,000 labels: 300 epochs in batches of 100, 8 of them labelled.
model:
  class_path: TemporalEnsembling
  init_args:
    weight: 30
    decay: 0.6
    ramp_up: 0.2667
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
  init_args: {batch_size: 8}
trainer:
  max_steps: 150000
