# Vu et al. 2019, for SYNTHIA. Their depth weight, 0.001, is for another scale of depth.
model:
  class_path: DADA
  init_args:
    weight: 0.001
    discriminator_lr: 0.0001
    discriminator_width: 64
    network_args: {multi_level: false}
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
  max_steps: 90000
