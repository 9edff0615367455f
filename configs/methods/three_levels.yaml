# One choice at each level: a translation, the method's own alignment, and self-training.
model:
  class_path: AdvEnt
  init_args:
    translation: {kind: fourier, band: 0.01}
    self_training: {kind: mix}
    ema_decay: 0.99
    network: fpn/resnet18.a1_in1k
    schedule: cosine
data:
  class_path: SegmentationData
  init_args: {batch_size: 4}
