# Sankaranarayanan et al. 2018.
model:
  class_path: ReconstructionAlignment
  init_args:
    weight: 0.1
    critic_lr: 0.0001
    critic_width: 64
    network: fcn-8s/vgg16.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: adam
    lr: 0.00001
    backbone_rate: 1
    weight_decay: 0
    schedule: constant
data:
  class_path: SegmentationData
  init_args: {batch_size: 1}
trainer:
  max_steps: 100000
