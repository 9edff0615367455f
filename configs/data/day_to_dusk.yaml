# CamVid by day, with a pool at dusk, at a size for two cores. Give the folders as flags.
data:
  class_path: SegmentationData
  init_args: {ignore_index: 11, image_size: [144, 192], batch_size: 4}
