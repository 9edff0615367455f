# Luo et al. 2018 over Temporal Ensembling, CIFAR-10.
model:
  class_path: SNTG
  init_args:
    over: TemporalEnsembling
    weight: 30
    graph_weight: 12
    ramp_up: 0.267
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
