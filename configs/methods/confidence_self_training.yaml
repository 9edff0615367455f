# Biasetton et al. 2019, on AdvEnt's optimizer.
model:
  class_path: ConfidenceSelfTraining
  init_args:
    variant: biasetton
    threshold: 0.2
    warm_up: 0.25
    discriminator_lr: 0.0001
    discriminator_width: 64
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
  max_steps: 20000
