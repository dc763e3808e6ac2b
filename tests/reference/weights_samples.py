"""Writes small files with torch, safetensors, huggingface_hub and gguf, for tests/weights.

Usage: python tests/reference/weights_samples.py

Beside them, NAME.stages holds the values that those libraries give for each tensor.
"""

import math
import struct
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import gguf
import numpy as np
import safetensors.torch
import torch
from fixtures import Array, Generator, write_stages
from huggingface_hub import save_torch_state_dict

OUTPUT = Path(__file__).parents[1] / "data" / "weights"

Type = gguf.GGMLQuantizationType
Tensors = dict[str, torch.Tensor]

# The gguf package decodes the K types but cannot make them, so their blocks are random bytes, with
# sane numbers at the places of the halves.
K_HALVES = {
    Type.Q2_K: (80, 82),
    Type.Q3_K: (108,),
    Type.Q4_K: (0, 2),
    Type.Q5_K: (0, 2),
    Type.Q6_K: (208,),
}

generator = Generator(1)


def draw(*shape: int) -> torch.Tensor:
    return torch.from_numpy(generator.draw(shape, 0, 1).copy())


def write_expected(name: str, tensors: Tensors) -> None:
    """Each as a matrix whose rows are the steps along axis 0."""
    stages = {}
    for key, tensor in tensors.items():
        values = np.atleast_1d(tensor.detach().float().numpy())
        stages[key] = values.reshape(len(values), math.prod(values.shape[1:]))
    write_stages(OUTPUT / f"{name}.stages", stages)


def rezip(source: str, target: str, compression: int) -> None:
    with zipfile.ZipFile(OUTPUT / source) as old, zipfile.ZipFile(OUTPUT / target, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), compression)


def write_plain() -> None:
    floats = {
        "f32": draw(3, 2, 4),
        "f16": draw(5, 3).half(),
        "bf16": draw(7).bfloat16(),
        "scalar": draw(1)[0].clone(),
        "empty": draw(0, 3),
    }
    others = {
        "bool": draw(3, 3) > 0,
        "byte": torch.ones(5, dtype=torch.uint8),
        "long": torch.arange(3),
    }
    write_expected("plain", floats)
    plain = floats | others
    safetensors.torch.save_file(plain, OUTPUT / "plain.safetensors", {"format": "pt"})
    torch.save(plain, OUTPUT / "plain.pth")
    torch.save(plain, OUTPUT / "protocol4.pth", pickle_protocol=4)
    rezip("plain.pth", "deflated.pth", zipfile.ZIP_DEFLATED)
    with mock.patch("zipfile.ZIP64_LIMIT", 0):  # Every size and offset takes its 64-bit form.
        rezip("plain.pth", "zip64.pth", zipfile.ZIP_STORED)
    for safe in (True, False):
        save_torch_state_dict(plain, OUTPUT, max_shard_size=110, safe_serialization=safe)


def write_nested() -> None:
    layers = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    for parameter in layers.parameters():
        parameter.data = draw(*parameter.shape)
    base, half = draw(4, 6), draw(2, 3, 4).half()
    views = {
        "base": base,
        "tied": base,
        "rows": base[1:3],
        "turned": base.T,
        "sparse": base[1::2, ::3],
        "repeated": base[2].expand(3, 6),
        "column": base[:, 4:5],
        "permuted": half.permute(2, 0, 1),
        "parameter": torch.nn.Parameter(draw(2, 2)),
    }
    pair = (draw(1, 2), draw(1, 3))
    moment = draw(2)
    saved: dict[str, Any] = {
        "net": layers.state_dict(),
        **views,
        "pair": pair,
        "opt": {"state": {300: {"m": moment}}, "groups": [{"lr": 1e-3, "betas": (0.9, 0.99)}]},
        "notes": ["text", None, True, -1, 70000, 2**40, 2**80, {"k" * 300: 0}],
        "negated": base._neg_view(),
    }
    torch.save(saved, OUTPUT / "nested.pth")
    named = {f"net.{key}": value for key, value in layers.named_parameters()}
    places = {"pair.0": pair[0], "pair.1": pair[1], "opt.state.300.m": moment}
    write_expected("nested", named | views | places)

    bare = draw(5)
    torch.save(bare, OUTPUT / "bare.pt")
    write_expected("bare", {"tensor": bare})

    torch.save(layers, OUTPUT / "module.pth")
    torch.save({}, OUTPUT / "legacy.pth", _use_new_zipfile_serialization=False)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf_expected(name: str) -> None:
    stages = {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type).reshape(tensor.shape[-1], -1)
        for tensor in gguf.GGUFReader(OUTPUT / f"{name}.gguf").tensors
        if tensor.tensor_type not in (Type.IQ4_NL, Type.I32)
    }
    write_stages(OUTPUT / f"{name}.stages", stages)


def random_blocks(kind: Any) -> Any:
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = generator.draw((2, size), 128, 128).astype(np.uint8)
    for place in K_HALVES.get(kind, ()):
        blocks[:, place : place + 2] = generator.draw((2, 1), 0, 0.1).astype("<f2").view(np.uint8)
    return blocks


def awkward_rows() -> Array:
    """Blocks of many sizes, then ones that are zero, constant, of one sign and with an outlier."""
    blocks = generator.draw((12, 32), 0, 1) * np.logspace(-2, 3, 12, dtype=np.float32)[:, None]
    blocks[8], blocks[9], blocks[10] = 0, 0.3, -abs(blocks[10])
    blocks[11, 20] = 20000
    return blocks.reshape(6, 64)


def write_types() -> None:
    writer = gguf.GGUFWriter(OUTPUT / "types.gguf", "sample")
    source = awkward_rows()
    writer.add_tensor("F32", source)
    for kind in (Type.F16, Type.BF16, Type.Q8_0, Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1):
        writer.add_tensor(kind.name, gguf.quantize(source, kind), raw_dtype=kind)
    for kind in (*K_HALVES, Type.IQ4_NL):
        writer.add_tensor(kind.name, random_blocks(kind), raw_dtype=kind)
    writer.add_tensor("I32", np.arange(3, dtype=np.int32))
    finish(writer)
    write_gguf_expected("types")


def write_keys(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "sample")
    writer.add_custom_alignment(64)
    writer.add_uint8("u8", 2**8 - 1)
    writer.add_int8("i8", -(2**7))
    writer.add_uint16("u16", 2**16 - 1)
    writer.add_int16("i16", -(2**15))
    writer.add_uint32("u32", 2**32 - 1)
    writer.add_int32("i32", -(2**31))
    writer.add_uint64("u64", 2**63)
    writer.add_int64("i64", -(2**63))
    writer.add_float32("f32", 0.1)
    writer.add_float64("f64", 0.1)
    writer.add_bool("bool", True)
    writer.add_array("lists", [[1, 2], [3]])
    writer.add_array("strings", ["é", "", "a b"])
    writer.add_array("integers", [-1, 7])
    writer.add_array("floats", [0.5, -2.0])
    writer.add_array("nan", [1.0, float("nan")])
    writer.add_key_value("wide", [2**31], gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.UINT32)
    values = Generator(2)
    writer.add_tensor("vector", values.draw((3,), 0, 1))
    blocks = gguf.quantize(values.draw((2, 32), 0, 1), Type.Q8_0)
    writer.add_tensor("blocks", blocks, raw_dtype=Type.Q8_0)
    finish(writer)


def write_twin() -> None:
    """The file that tests/weights/writer.c must match byte for byte."""
    writer = gguf.GGUFWriter(OUTPUT / "twin.gguf", "sample")
    writer.add_uint32("u32", 2**32 - 1)
    writer.add_float32("f32", 0.1)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["é", "", "a b"])
    writer.add_array("integers", [-1, 7])
    writer.add_array("floats", [0.5, -2.0])
    values = Generator(3)
    writer.add_tensor("vector", values.draw((5,), 0, 1))
    for kind, shape in ((Type.F16, (3, 2, 7)), (Type.BF16, (4, 9))):
        writer.add_tensor(kind.name, gguf.quantize(values.draw(shape, 0, 1), kind), raw_dtype=kind)
    finish(writer)


def write_encodec_ggml() -> None:
    """In the layout of encodec.cpp's convert.py, which squeezes a single value to no axes."""
    values = Generator(4)
    tensors: dict[str, Any] = {
        "bias": values.draw((3,), 0, 1),
        "weight": values.draw((3, 1, 7), 0, 1).astype(np.float16),
        "squeezed": values.draw((1,), 0, 1).squeeze(),
        "embed": values.draw((4, 2), 0, 1),
    }
    data = struct.pack("<10i", 0x67676D6C, 1, 128, 32, 7, 3, 1024, 24, 24000, 1)
    for name, t in tensors.items():
        head = (t.ndim, len(name), t.dtype == np.float16, *reversed(t.shape))
        data += struct.pack(f"<{len(head)}i", *head) + name.encode() + t.tobytes()
    (OUTPUT / "encodec.ggml").write_bytes(data)
    expected = {n: t.reshape(len(np.atleast_1d(t)), -1) for n, t in tensors.items()}
    write_stages(OUTPUT / "encodec.stages", expected)


def main() -> None:
    OUTPUT.mkdir(exist_ok=True)
    write_plain()
    write_nested()
    write_types()
    write_keys(OUTPUT / "keys.gguf")
    write_gguf_expected("keys")
    with mock.patch("gguf.gguf_writer.GGUF_VERSION", 2):
        write_keys(OUTPUT / "version2.gguf")
    write_twin()
    write_encodec_ggml()


if __name__ == "__main__":
    main()
