# The usual benchmark: 4,000 labels, and the other training images as the pool.
data:
  class_path: ClassificationData
  init_args:
    dataset: cifar10
    labels_per_class: 400
