# Digits 0-5 with 10 labels each, and a pool of which a share are the digits 6-9.
data:
  class_path: ClassificationData
  init_args:
    dataset: mnist
    classes: [0, 1, 2, 3, 4, 5]
    labels_per_class: 10
    val_per_class: 100
    pool_size: 4000
    mismatch: 0.6
