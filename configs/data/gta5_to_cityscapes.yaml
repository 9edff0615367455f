# Cityscapes' val images are the test set, scored at 2048 x 1024. Nothing is picked on them.
data:
  class_path: SegmentationData
  init_args:
    labelled: gta5:data/GTA5
    unlabelled: cityscapes:data/Cityscapes
    test: cityscapes:data/Cityscapes
    classes: cityscapes
    image_size: [720, 1280]
    target_size: [512, 1024]
