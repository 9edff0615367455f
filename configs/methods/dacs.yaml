# Tranheden et al. 2021, from ImageNet weights where they use COCO.
model:
  class_path: DACS
  init_args:
    self_training: {kind: mix, threshold: 0.968}
    ema_decay: 0.99
    warm_up: 0
    network: deeplab-v2/resnet101.tv_in1k
    views: {crop: 512, shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.0025
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 2}
trainer:
  max_steps: 250000
