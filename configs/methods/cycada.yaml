# Hoffman et al. 2018, GTA5 to Cityscapes, with their translators and losses. Their segmenter is a
# DRN-26, and each stage has its own batch size; here all stages share one network and batch.
model:
  class_path: CyCADA
  init_args:
    stages: [0.25, 0.3, 0.25, 0.2]
    cycle_weight: 10
    identity_weight: 0.5
    semantic_weight: 0  # They had no memory for it in segmentation.
    translator_width: 64
    translator_blocks: 9
    translator_residual: false
    translator_crop: 400
    translator_lr: 0.0002
    feature_weight: 0.1
    feature_rate: 0.01
    discriminator_lr: 0.00001
    gate_steps: 100
    statistics: separate
    network: deeplab-v2/resnet34.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0, crop: 600}
    optimizer: sgd
    lr: 0.001
    backbone_rate: 1
    weight_decay: 0.0005
    schedule: constant
data:
  class_path: SegmentationData
  init_args: {batch_size: 4}
trainer:
  max_steps: 460000
