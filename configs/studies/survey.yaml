# Every classifier that trains from scratch, on a clean pool and a dirty one. An hour on two cores.
methods:
  Supervised, strong views: {class: Supervised, model.view: strong}
  DUQ:
  PiModel:
  TemporalEnsembling:
  METM:
  MeanTeacher:
  VAT:
  MemoryAssisted:
  TSSDL:
  TSSDL with a teacher: {class: TSSDL, model.teacher_weight: 30, model.ema_decay: 0.95}
  SESEMI:
  SNTG:
  SNTG over TemporalEnsembling: {class: SNTG, model.over: TemporalEnsembling}
  SNTG over VAT: {class: SNTG, model.over: VAT}
  PseudoLabel:
  MixMatch:
  ReMixMatch:
  FixMatch:
  FixMatch with CTAugment: {class: FixMatch, model.augment: ctaugment}
  FlexMatch:
  FreeMatch:
  SoftMatch:
  CatGAN:
  FeatureMatchingGAN:
  BadGAN:
  TripleGAN:
  UASD:
  D3SL:
  RealMix:
  MTCF:
  WeightedSSL:
  WeightedSSL, implicit: {class: WeightedSSL, model.gradient: implicit, model.period: 15}
  ADANet:
  T2T:
  OpenMatch:
  IOMatch:
  MixMatch behind the filter:
    class: MixMatch
    model.pool_filter.drop: auto
    model.pool_filter.network: resnet18.a1_in1k
  DeepCoTraining:
  AdaBN:
  CyCADA:
data: ../data/mnist_mismatch.yaml
seeds: 3
control: false
settings:
  trainer.max_steps: 600
vary:
  data.mismatch: [0, 0.6]
output: runs/survey
