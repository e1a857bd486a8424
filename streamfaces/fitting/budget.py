"""How a memory allowance is spent. Sizes never depend on the number of cores, so neither do results."""

import math
import os
from dataclasses import dataclass, replace

import numpy as np

from streamfaces.model.settings import Settings

DEFAULT_MEMORY = 400 * 10**6
BLOCK_ROWS = (128, 8192)
BLOCKS_PER_PARTITION = 4
LONG_PARTITIONS_FROM = 256  # components, which take so long to merge that a partition has twice the blocks
USUAL_CHUNK_ROWS = 512  # a multiple of the rows in most datasets' chunks
WORKING_BYTES = 76 * 2**20
SAMPLE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Budget:
    block: int  # faces in one update of the eigenspace
    threads: int
    sample: int  # faces kept for ICA, and to see whether a few people make up most of the input
    blocks: int = BLOCKS_PER_PARTITION

    @classmethod
    def of(cls, memory: int, settings: Settings) -> Budget:
        width = settings.features.load().width
        row = width * np.dtype(settings.features.kind.row_type).itemsize
        block = min(max(memory // 6 // row // BLOCK_ROWS[0], 1) * BLOCK_ROWS[0], BLOCK_ROWS[1])
        # A thread holds its block, pictures and other working space, and several copies of the basis.
        thread = block * row + WORKING_BYTES + 28 * settings.components * width
        cores = os.process_cpu_count() or 1
        needs_sample = settings.ica or settings.features.kind.starter
        sample = min(max(2048, 128 * settings.ica), SAMPLE_BYTES // min(row, 2 * width)) if needs_sample else 0
        is_long = settings.components >= LONG_PARTITIONS_FROM and 2 * block <= BLOCK_ROWS[1]
        blocks = BLOCKS_PER_PARTITION * (2 if is_long else 1)
        return cls(block, max(1, min(cores, memory // thread)), max(sample, 4 * settings.ica), blocks)

    def with_short_partitions(self, block: int) -> Budget:
        """For cutting an input as if a block had at most so many rows."""
        return replace(self, block=min(self.block, block), blocks=BLOCKS_PER_PARTITION)

    @property
    def partition(self) -> int:
        """The most rows that a thread or worker takes at a time."""
        return self.blocks * self.block

    def partition_of(self, rows: int) -> int:
        """The size that cuts so many rows into an even number of like partitions, so that two threads end together."""
        if rows <= 2 * self.block:
            return self.partition
        count, grain = 2 * math.ceil(rows / self.partition / 2), min(self.block, USUAL_CHUNK_ROWS)
        return math.ceil(rows / count / grain) * grain

    def block_of(self, rows: int) -> int:
        """The size that cuts so many rows into like blocks, since a short one takes as long to decompose."""
        return math.ceil(rows / math.ceil(rows / self.block))


def reading_share(memory: int) -> int:
    """For the chunk cache and one thread's pictures."""
    return memory // 3
