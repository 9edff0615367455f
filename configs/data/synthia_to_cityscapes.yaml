# Cityscapes' val images are the test set, scored at 2048 x 1024. Nothing is picked on them.
# `test/miou` is over the 16 shared classes, and `test/miou_13` over 13 of them.
data:
  class_path: SegmentationData
  init_args:
    labelled: synthia:data/RAND_CITYSCAPES
    unlabelled: cityscapes:data/Cityscapes
    test: cityscapes:data/Cityscapes
    classes: synthia16
    image_size: [760, 1280]
    target_size: [512, 1024]
