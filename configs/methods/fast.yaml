# Fast, and from no paper: FixMatch on CIFAR-10, sized for a minute of a large GPU.
# The network is shallow and wide, and the batch large, so that few kernels do the work.
model:
  class_path: FixMatch
  init_args:
    threshold: 0.85
    unlabelled_ratio: 7
    network: fast-cnn
    views: {shift: 0.125, rotate: 0, scale: 0, operations: 2, cutout: 0.5}
    optimizer: nesterov
    lr: 0.2
    weight_decay: 0.0008
    schedule: cosine
    ema_decay: 0.99
data:
  init_args: {batch_size: 80, labelled_in_pool: true}
trainer:
  max_steps: 5000
