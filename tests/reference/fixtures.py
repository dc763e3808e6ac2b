"""What every reference script shares with the C tests: seeded numbers and a file of stages."""

import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float32]


class Generator:
    """SplitMix64, giving the same bits as test_random_float() in tests/support/support.c."""

    GAMMA = 0x9E3779B97F4A7C15

    def __init__(self, seed: int) -> None:
        self.state = seed

    def bits(self, count: int) -> NDArray[np.uint64]:
        steps = np.arange(1, count + 1, dtype=np.uint64)
        z: NDArray[np.uint64] = np.uint64(self.state) + steps * np.uint64(self.GAMMA)
        self.state = (self.state + count * self.GAMMA) % 2**64
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
        return z

    def between(self, low: int, high: int) -> int:
        """As test_random_between(): both ends are included."""
        return low + int(self.bits(1)[0]) % (high - low + 1)

    def draw(self, shape: tuple[int, ...], offset: float, scale: float) -> Array:
        """Uniform within `scale` of `offset`, rounded to f32 after each operation."""
        z = self.bits(math.prod(shape))
        unit = (z >> np.uint64(40)).astype(np.float32) * np.float32(2**-23) - np.float32(1)
        values: Array = np.float32(offset) + np.float32(scale) * unit
        return values.reshape(shape)


def column(values: ArrayLike) -> Array:
    return np.asarray(values, np.float32).reshape(-1, 1)


def write_stages(path: Path, stages: dict[str, Array]) -> None:
    """For each stage: a name in 16 bytes, u32 rows, u32 columns, f32 values; little-endian."""
    with path.open("wb") as file:
        for name, values in stages.items():
            assert len(name) < 16, name
            file.write(struct.pack("<16sII", name.encode(), *values.shape))
            file.write(values.astype("<f4").tobytes())
