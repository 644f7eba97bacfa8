"""Sizes far above real use, past which input is refused before it can exhaust memory."""

from oddrow.errors import InputError

MIB = 2**20
COLUMNS = 10_000
CELL_BYTES = MIB
LINE_BYTES = 16 * MIB
IN_MEMORY_BYTES = 512 * MIB  # unpacked size of formats that cannot be streamed
SHEET_CELLS = 50_000_000
MODEL_BYTES = 256 * MIB
# Streamed files may have any length, so they are limited by ratio. Logs reach about 40; deflate stops at 1,032.
PACKING_RATIO = 600
PACKING_GRACE_BYTES = 8 * MIB


def check(size: int, limit: int, subject: str, unit: str) -> None:
    if size > limit:
        raise InputError(f"{subject} is over the limit of {limit:,} {unit}")


def check_packing(unpacked: int, packed: int, name: str) -> None:
    if unpacked > PACKING_GRACE_BYTES:
        check(unpacked // max(packed, 1), PACKING_RATIO, f"{name}: its unpacked size", "times its packed size")
