"""Writes tests/data/arrays: the same codes and latents in every form that NumPy saves them in.

The values follow formulas that tests/arrays/samples.h repeats.
"""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parents[1] / "data" / "arrays"
CODEBOOKS, FRAMES, WIDTH = 3, 5, 64


def save(name: str, array: NDArray[Any], version: int = 1) -> None:
    with (FOLDER / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(version, 0))


def save_forms(kind: str, array: NDArray[Any], types: list[str]) -> None:
    np.save(FOLDER / f"{kind}.npy", array)
    for code in types:
        save(f"{kind}-{code.replace('>', 'big-')}", array.astype(code))
    save(f"{kind}-fortran", np.asfortranarray(array))
    save(f"{kind}-batch", array[None, None], version=2)
    save(f"{kind}-batch-fortran", np.asfortranarray(array[None]), version=3)


def save_packed(steps: NDArray[np.int8], scales: NDArray[np.float16]) -> None:
    """acestep.cpp's layouts: each frame is a scale, then bytes or pairs of nibbles."""
    nibbles = steps.view(np.uint8) & 15
    for name, rows in (("nac8", steps), ("nac4", nibbles[:, 0::2] | nibbles[:, 1::2] << 4)):
        frames = (scale.tobytes() + row.tobytes() for scale, row in zip(scales, rows, strict=True))
        header = struct.pack("<4sI", name.upper().encode(), FRAMES)
        (FOLDER / f"latents.{name}").write_bytes(header + b"".join(frames))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    codebook, frame = np.indices((CODEBOOKS, FRAMES))
    codes = (40 * codebook + 3 * frame + 1).astype(np.int32)
    save_forms("codes", codes, ["i1", "u1", "i2", ">u2", "u4", ">i4", "i8", ">u8"])
    save("codes-flat", codes[0])

    frame, channel = np.indices((FRAMES, WIDTH))
    steps = ((3 * frame + channel) % 15 - 7).astype(np.int8)
    scales = ((np.arange(FRAMES) + 1) / 8).astype(np.float16)
    latents = steps * scales[:, None].astype(np.float32)
    save_forms("latents", latents, ["f2", ">f2", ">f4", "f8", ">f8"])
    save("latents-torch", np.ascontiguousarray(latents.T)[None])
    save("latents-torch-fortran", latents.T)
    latents.tofile(FOLDER / "latents.vae")
    save_packed(steps, scales)

    save("pickled", np.array([{"codes": 1}], object))
    save("records", np.zeros(2, [("code", "i4")]))


if __name__ == "__main__":
    main()
