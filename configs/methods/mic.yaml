# Hoyer et al. 2023, on the recipe in daformer.yaml.
model:
  class_path: MIC
  init_args:
    rare_classes: 0.01
    feature_distance: 0.005
    things: [traffic light, traffic sign, person, rider, car, truck, bus, train, motorcycle, bicycle]
    ema_decay: 0.999
    warm_up: 0
    self_training: {kind: masked, threshold: 0.968, hidden: 0.7, blocks: 8}
    network: segformer/pvt_v2_b5.in1k
    views: {crop: 512, shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: adamw
    lr: 0.0006
    backbone_rate: 0.1
    weight_decay: 0.01
    schedule: linear
data:
  class_path: SegmentationData
  init_args: {batch_size: 2}
trainer:
  max_steps: 40000
