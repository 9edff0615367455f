# Vu et al. 2019. They stop a 250,000-step schedule at 120,000; here it runs out at that step.
model:
  class_path: MinEnt
  init_args:
    weight: 0.001
    entropy_range: 1  # 0.3 for MinEnt+ER
    statistics: separate
    network: deeplab-v2/resnet101.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.0025
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 1, flip: false}
trainer:
  max_steps: 120000
