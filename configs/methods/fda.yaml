# Yang and Soatto 2020: 100,000 steps, and as many in each round of self-training.
model:
  class_path: FDA
  init_args:
    bands: [0.01, 0.05, 0.09]
    weight: 0.005
    warm_up: 0.3333
    rounds: 2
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
  max_steps: 300000
