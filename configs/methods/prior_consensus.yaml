# After Coenen et al. 2021. The settings are ours.
model:
  class_path: PriorConsensus
  init_args:
    weight: 3
    network: small-unet
    network_args: {width: 32}
    optimizer: adam
    lr: 0.001
    weight_decay: 0.00001
    schedule: poly
data:
  class_path: SegmentationData
  init_args: {batch_size: 4}
trainer:
  max_steps: 30000
