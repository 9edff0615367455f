# Nair et al. 2019, CIFAR-10. The paper sets `drop` from the known mismatch.
model:
  class_path: RealMix
  init_args:
    drop: 0.4
    weight: 75
    ramp_up: 0.033
    unlabelled_ratio: 1
    network: wrn-28-2
    views: {shift: 0.125, rotate: 0, scale: 0}
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.02
    schedule: constant
    ema_decay: 0.999
data:
  init_args: {batch_size: 64}
trainer:
  max_steps: 500000
