# Saito et al. 2020.
model:
  class_path: DANCE
  init_args:
    weight: 0.05
    margin: 0.5
    network: resnet50.tv_in1k
    views: {shift: 0.0625, rotate: 0, scale: 0}
    optimizer: nesterov
    lr: 0.01
    backbone_rate: 0.1
    weight_decay: 0.0005
    schedule: poly
data:
  init_args: {batch_size: 36, image_size: 224}
trainer:
  max_steps: 10000
