# Saito et al. 2018. The length is ours.
model:
  class_path: MCD
  init_args:
    repeats: 4
    warm_up: 0
    network: drn/resnet101.tv_in1k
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
