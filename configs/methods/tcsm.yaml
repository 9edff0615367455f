# Li et al. 2020, version 2. The length is ours.
model:
  class_path: TCSM
  init_args:
    weight: 1
    ramp_up: 0.4
    ema_decay: 0.99
    network: unet/densenet161.tv_in1k
    views: {crop: 224, shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.01
    backbone_rate: 0.1
    weight_decay: 0.0001
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 8}
trainer:
  max_steps: 20000
