# Chen et al. 2019. Start from a source model, with --model.init_from. The length is ours.
model:
  class_path: MaxSquare
  init_args:
    weight: 0.09
    image_weights: true
    warm_up: 0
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
  max_steps: 50000
