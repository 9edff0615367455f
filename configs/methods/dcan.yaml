# Wu et al. 2018, on AdvEnt's optimizer.
model:
  class_path: DCAN
  init_args:
    layer: 4
    translation: {kind: adain, encoder: vgg19.tv_in1k, width: 64}
    network: fcn-8s/vgg16.tv_in1k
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
  max_steps: 120000
