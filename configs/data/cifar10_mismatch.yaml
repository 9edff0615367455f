# Oliver et al. 2018: six animal classes, and a pool of four classes, some of them vehicles.
data:
  class_path: ClassificationData
  init_args:
    dataset: cifar10
    classes: [bird, cat, deer, dog, frog, horse]
    labels_per_class: 400
    val_per_class: 500
    protocol: class-swap
    mismatch: 0.5  # 0, 0.25, 0.5, 0.75 or 1
