# Saito et al. 2018, on MCD's optimizer. The length is ours.
model:
  class_path: ADR
  init_args:
    weight: 1
    repeats: 4
    warm_up: 0
    network: fcn-8s/resnet50.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.001
    backbone_rate: 1
    weight_decay: 0.00002
    schedule: constant
data:
  class_path: SegmentationData
  init_args: {batch_size: 1}
trainer:
  max_steps: 50000
