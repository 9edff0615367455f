"""A trained method as one ONNX file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shiftlearn.errors import ShiftlearnError


class _Logits(nn.Module):
    def __init__(self, method: Any) -> None:
        super().__init__()
        self.method = method

    def forward(self, images: Tensor) -> Tensor:
        return self.method.predictions(images)[""]


def export(method: Any, output: Path) -> float:
    """Write the file, and return how far onnxruntime's probabilities are from torch's.

    The input `images` is (N, C, H, W) in [0, 1] at the working size, and the output is `logits`.
    """
    import onnxruntime

    data, model = method.description, _Logits(method).cpu().eval()
    shape = data.channels, *(data.target_size or (data.height, data.width))
    samples = torch.rand(3, *shape, generator=torch.Generator().manual_seed(0))
    try:
        program: Any = torch.onnx.export(
            model,
            (samples[:2],),
            input_names=["images"],
            output_names=["logits"],
            dynamic_shapes=[{0: "batch"}],
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise ShiftlearnError(
            f"This network cannot be exported: {error.__cause__ or error}"
        ) from None
    program.model.metadata_props.update({"classes": json.dumps(data.classes), "task": data.task})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which hold this machine's paths.
    content = program.model_proto.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    gaps = []
    for images in (samples[:1], samples):
        theirs = torch.from_numpy(session.run(None, {"images": images.numpy()})[0])
        with torch.no_grad():
            gaps.append(float((theirs.softmax(1) - model(images).softmax(1)).abs().max()))
    if not (gap := float(np.max(gaps))) < 1e-3:
        raise ShiftlearnError(f"onnxruntime's probabilities differ from torch's by {gap:.2g}.")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(content)
    return gap
