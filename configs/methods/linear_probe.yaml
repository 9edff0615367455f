# DINOv2-S at 112 pixels. Its features are cached, so a second run takes seconds.
model:
  class_path: LinearProbe
  init_args:
    network: vit_small_patch14_dinov2.lvd142m
    input_size: 112
    schedule: cosine
data:
  init_args: {batch_size: 32}
