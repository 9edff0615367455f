# Fast, and from no paper: FixMatch on CIFAR-10 in about a minute of a large GPU. It is untuned.
# The network is shallow and wide, and the batch large, so that few kernels do the work.
model:
  class_path: FixMatch
  init_args:
    threshold: 0.9
    unlabelled_ratio: 4
    network: wrn-16-4
    views: {shift: 0.125, rotate: 0, scale: 0, operations: 2, cutout: 0.5}
    optimizer: nesterov
    lr: 0.1
    weight_decay: 0.002
    schedule: cosine
    ema_decay: 0.99
data:
  init_args: {batch_size: 128, labelled_in_pool: true}
trainer:
  max_steps: 5000
