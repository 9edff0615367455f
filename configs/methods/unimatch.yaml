# Yang et al. 2023, VOC: 80 epochs. Its loss is not halved here, so the rate is.
model:
  class_path: UniMatch
  init_args:
    threshold: 0.95
    network: deeplab-v3+/resnet101.tv_in1k
    views: {crop: 321, shift: 0, rotate: 0, scale: 0.5, jitter: 0}
    optimizer: sgd
    lr: 0.005
    backbone_rate: 0.1
    weight_decay: 0.0001
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 8}
trainer:
  max_steps: 105000
