# Guo et al. 2020: six animal classes, and 20,000 pool images of which a share are vehicles.
data:
  class_path: ClassificationData
  init_args:
    dataset: cifar10
    classes: [bird, cat, deer, dog, frog, horse]
    labels_per_class: 400
    val_per_class: 500
    pool_size: 20000
    mismatch: 0.6
