"""Records that wait on disk, so that a review of a long table or of a flood needs little memory."""

import mmap
from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass(frozen=True)
class Spooled:
    """The mapping outlives the file's handle, and the file has no name, so even a kill leaves nothing behind."""

    mapping: mmap.mmap
    kind: np.dtype

    @classmethod
    def of(cls, file: IO[bytes], kind: np.dtype) -> Spooled:
        """From a temporary file that holds at least one record."""
        file.flush()
        return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), kind)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        records = np.frombuffer(self.mapping, self.kind)[rows]
        if hasattr(mmap, "MADV_DONTNEED"):  # or the pages that were read would count as this program's memory
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return records
