"""Builds ONNX Runtime's and OpenVINO's int8 versions of a model, in each setting that might be their fastest.

Texts go one at a time, so no graph has padding or a padding mask to pay for.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnx
import onnxruntime
import openvino
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AttentionInterface, AttentionMaskInterface, AutoModel
from transformers.masking_utils import eager_mask

Run = Callable[[Any], Any]  # From ids of shape [1, n] to the last hidden state.
Peer = Callable[[int, int], Run]  # From a thread count and a fixed length, or -1 for any.

# ONNX Runtime's optimiser fuses these exports completely, which it does not manage with a fresh one.
PUBLISHED_EXPORTS = {"sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2"}


class FusedAttention(torch.autograd.Function):  # type: ignore[misc]
    """Exports as ONNX Runtime's own attention operator."""

    @staticmethod
    def forward(_context: Any, query: Any, _key: Any, _value: Any, _bias: Any, _heads: int) -> Any:
        return query.clone()

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, bias: Any, heads: int) -> Any:
        absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        extra = [] if bias is None else [absent, absent, bias]
        operator = graph.op("com.microsoft::MultiHeadAttention", query, key, value, *extra, num_heads_i=heads)
        return operator.setType(query.type())


def fused_attention(_module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    flat = [tensor.transpose(1, 2).flatten(2) for tensor in (query, key, value)]
    return FusedAttention.apply(*flat, mask if options.get("sliding_window") else None, int(query.shape[1])), None


def unmasked_attention(_module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    mask = mask if options.get("sliding_window") else None
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2), None


class HiddenState(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model_id: str, attention: Callable[..., Any]) -> None:
        super().__init__()
        AttentionInterface.register(attention.__name__, attention)
        AttentionMaskInterface.register(attention.__name__, eager_mask)
        self.model = AutoModel.from_pretrained(model_id, attn_implementation=attention.__name__)
        self.eval()

    def forward(self, input_ids: Any) -> Any:
        return self.model(input_ids=input_ids).last_hidden_state


def export_onnx(model_id: str, attention: Callable[..., Any], path: Path) -> str:
    names = {"input_names": ["input_ids"], "output_names": ["hidden"]}
    axes = {"input_ids": {1: "tokens"}, "hidden": {1: "tokens"}}
    example = (torch.ones(1, 200, dtype=torch.long),)
    model = HiddenState(model_id, attention)
    torch.onnx.export(model, example, path, dynamic_axes=axes, opset_version=17, dynamo=False, **names)
    return str(path)


def onnx_runtime(path: Path, source: Callable[[], str]) -> Peer:
    if not path.exists():
        fused = path.with_suffix(".f32")
        optimize_model(source(), "bert", opt_level=0).save_model_to_file(str(fused))
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(fused, path, per_channel=True, reduce_range=True, extra_options=options)
        fused.unlink()

    def load(threads: int, _length: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options)
        if len(session.get_inputs()) == 1:
            return lambda ids: session.run(None, {"input_ids": ids})[0]
        return lambda ids: session.run(
            None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        )[0]

    return load


def open_vino(path: Path, model_id: str, quantize: Callable[[Any], Any]) -> Peer:
    if not path.exists():
        graph = openvino.convert_model(export_onnx(model_id, unmasked_attention, path.with_name("f32.onnx")))
        openvino.save_model(quantize(graph), path, compress_to_fp16=False)

    def load(threads: int, length: int) -> Run:
        core = openvino.Core()
        graph = core.read_model(path)
        graph.reshape([1, length])
        settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        return lambda ids: request.infer([ids], share_inputs=True, share_outputs=True)[0]

    return load


def all_peers(model_id: str, folder: Path, calibration: Sequence[list[int]]) -> dict[str, Peer]:
    def calibrated(graph: Any, **options: Any) -> Any:
        rows = nncf.Dataset([np.array([ids]) for ids in calibration])
        return nncf.quantize(
            graph, rows, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(calibration), **options
        )

    def exported(attention: Callable[..., Any]) -> Peer:
        path = folder / f"{attention.__name__}.onnx"
        return onnx_runtime(path, lambda: export_onnx(model_id, attention, folder / "f32.onnx"))

    folder.mkdir(parents=True, exist_ok=True)
    peers = {
        "ONNX Runtime, fused attention": exported(fused_attention),
        "ONNX Runtime, plain attention": exported(unmasked_attention),
        "OpenVINO, calibrated": open_vino(folder / "calibrated.xml", model_id, calibrated),
        "OpenVINO, calibrated, symmetric": open_vino(
            folder / "symmetric.xml", model_id, partial(calibrated, preset=nncf.QuantizationPreset.PERFORMANCE)
        ),
        "OpenVINO, int8 weights": open_vino(folder / "weights.xml", model_id, nncf.compress_weights),
    }
    if published := PUBLISHED_EXPORTS.get(model_id):
        peers["ONNX Runtime, fully fused"] = onnx_runtime(
            folder / "published.onnx", lambda: str(hf_hub_download(published, "onnx/model.onnx"))
        )
    return peers
