# Every segmenter that adapts, from one source model. benchmarks/segmentation_studies.py runs it.
methods:
  MaxSquare + histogram: {class: MaxSquare, model.translation.kind: histogram, model.image_weights: true, model.weight: 0.3}
  AdvEnt + histogram: {class: AdvEnt, model.translation.kind: histogram}
  MIC + histogram: {class: MIC, model.translation.kind: histogram, model.rare_classes: 0.1, model.self_training.weight: 0.3}
  DANN:
  DANN, class-wise: {class: DANN, model.classwise: true}
  ReconstructionAlignment:
  AdaptSegNet:
  CLAN:
  PatchAlignment:
  ConfidenceSelfTraining:
  DCAN:
  BDL:
  DLOW:
  MCD:
  ADR:
  CRST:
  MIC:
  MaxSquare:
  CurriculumDA:
  PyCDA:
  DADA:
  MeanTeacher with uncertainty:
    {class: MeanTeacher, model.weight: 3, model.passes: 2, model.uncertainty: 0.75, model.class_drop: true}
data: ../data/camvid_dusk.yaml
seeds: 1
settings:
  model.views: {crop: 96, scale: 0.25, rotate: 0, shift: 0}
  model.dice: 1
  model.lr: 0.003
  model.backbone_rate: 0.1
  model.warm_up: 0
  trainer.max_steps: 300
  trainer.limit_val_batches: 0
output: runs/dusk
