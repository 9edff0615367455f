# Zou et al. 2019: four rounds of two epochs. Start from a source model, with --model.init_from.
model:
  class_path: CRST
  init_args:
    regulariser: mrkld
    rounds: 4
    warm_up: 0
    network: deeplab-v2/resnet101.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.0005
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 2}
trainer:
  max_steps: 12000
