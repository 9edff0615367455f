# Zhang et al. 2017, on AdvEnt's optimizer.
model:
  class_path: CurriculumDA
  init_args:
    side: 10
    landmarks: 0.3
    network: fcn-8s/vgg16.tv_in1k
    views: {shift: 0, rotate: 0, scale: 0, jitter: 0}
    optimizer: sgd
    lr: 0.0025
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 4}
trainer:
  max_steps: 50000
