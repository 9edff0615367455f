# Every segmenter that adapts, from one source model. docs/results.md has the commands.
methods:
  Histograms alone:
    {class: DACS, model.translation.kind: histogram, model.self_training.kind: none, model.ema_decay: null}
  DACS + histograms: {class: DACS, model.translation.kind: histogram, model.statistics: source}
  MIC + histograms:
    class: MIC
    model.translation.kind: histogram
    model.rare_classes: 0.1
    model.self_training.weight: 0.3
  AdvEnt + histograms: {class: AdvEnt, model.translation.kind: histogram, model.statistics: source}
  DACS + Fourier: {class: DACS, model.translation.kind: fourier}
  FDA: {model.warm_up: 0.4}
  DCAN: {model.statistics: source}
  CRST:
  CBST:
  AdaptSegNet: {model.statistics: joint, model.weight: 0.003}
  DACS:
  ConfidenceSelfTraining: {model.statistics: source}
  DLOW: {model.statistics: source}
  MIC:
  MaxSquare: {model.statistics: joint, model.weight: 0.1, model.image_weights: true}
  DADA: {model.statistics: source}
  DANN: {model.statistics: source}
  DANN, class-wise: {class: DANN, model.classwise: true}
  BDL: {model.statistics: source}
  CLAN: {model.statistics: source}
  MCD: {model.statistics: joint, model.weight: 0.1}
  ADR:
  CurriculumDA: {model.statistics: joint, model.warm_up: 0.2}
  PatchAlignment:
  ReconstructionAlignment: {model.statistics: joint}
  PyCDA: {model.statistics: joint}
  MeanTeacher with uncertainty:
    class: MeanTeacher
    model.weight: 3
    model.passes: 2
    model.uncertainty: 0.75
    model.class_drop: true
data: ../data/day_to_dusk.yaml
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
