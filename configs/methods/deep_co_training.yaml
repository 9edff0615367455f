# Peng et al. 2020, ACDC: 300 epochs of 200 steps.
model:
  class_path: DeepCoTraining
  init_args:
    networks: 2
    agreement_weight: 0.5
    diversity_weight: 0.05
    epsilon: 0.03
    warm_up: 0.0667
    ramp_up: 0.1667
    network: small-unet
    network_args: {width: 64}
    optimizer: adam
    lr: 0.001
    weight_decay: 0.0001
    schedule: tenths
data:
  class_path: SegmentationData
  init_args: {batch_size: 4}
trainer:
  max_steps: 60000
