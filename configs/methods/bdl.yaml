# Li et al. 2019, on AdvEnt's optimizer, with rounds of 50,000 steps.
model:
  class_path: BDL
  init_args:
    weight: 0.001
    alternations: 2
    warm_up: 0.1111
    translation: {kind: cyclegan, width: 64, blocks: 9, crop: 452, cycle_weight: 10, lr: 0.0002}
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
  max_steps: 450000
