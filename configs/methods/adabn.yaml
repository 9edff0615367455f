# AdvEnt's network and optimizer, with no loss on the target domain.
model:
  class_path: AdaBN
  init_args:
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
