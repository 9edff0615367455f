# Ouali et al. 2020, VOC: 80 epochs.
model:
  class_path: CCT
  init_args:
    weight: 30
    ramp_up: 0.1
    copies: 4
    network: deeplab-v3/resnet50.tv_in1k
    views: {crop: 320, shift: 0, rotate: 0, scale: 0.5, jitter: 0}
    optimizer: sgd
    lr: 0.01
    backbone_rate: 0.1
    weight_decay: 0.0001
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 10}
trainer:
  max_steps: 73000
