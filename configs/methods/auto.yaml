# What `Auto` picks for photos, on two cores. It has no paper, and needs no config.
model:
  class_path: Auto
  init_args:
    network: vit_small_patch14_dinov2.lvd142m
    input_size: 168
    schedule: cosine
data:
  init_args: {batch_size: 32}
