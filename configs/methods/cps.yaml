# Chen et al. 2021, VOC with CutMix. The length is ours.
model:
  class_path: CPS
  init_args:
    weight: 1
    ramp_up: 0
    cutmix: true
    network: deeplab-v3+/resnet50.tv_in1k
    views: {crop: 512, shift: 0, rotate: 0, scale: 0.5, jitter: 0}
    optimizer: sgd
    lr: 0.0025
    backbone_rate: 1
    weight_decay: 0.0001
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 8}
trainer:
  max_steps: 40000
