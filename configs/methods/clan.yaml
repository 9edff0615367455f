# Luo et al. 2019, GTA5. For SYNTHIA, focus is 10.
model:
  class_path: CLAN
  init_args:
    weight: 0.001
    focus: 40
    discrepancy: 0.02
    warm_up: 0.05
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
  max_steps: 100000
