# Lian et al. 2019, on AdvEnt's network and schedule.
model:
  class_path: PyCDA
  init_args:
    weight: 1
    prior_weight: 1
    threshold: 0.5
    network: deeplab-v2/resnet101.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.0025
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 1}
trainer:
  max_steps: 120000
