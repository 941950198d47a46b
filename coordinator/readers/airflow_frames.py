"""Reads the start of a pandas frame that Airflow has written into an XCom, as Parquet in hexadecimal."""

import binascii
import io
from typing import Any

START = b"PAR1".hex()
"""How the text of such a frame begins."""
_FIRST_SAFE_PYARROW = 15
"""An earlier one may unpickle a column's type as it reads it."""
_BUFFER_BYTES = 1 << 14


def start_of_frame(digits: bytes | memoryview, rows: int) -> tuple[bytes, int]:
    """Its first rows as an Arrow IPC file, and how many it has in all. Only the pages that hold those are decoded.

    Raises `ValueError` with a sentence for the user. The pyarrow that reads it is the one that wrote it.
    """
    try:
        import pyarrow.parquet

        if int(pyarrow.__version__.partition(".")[0]) < _FIRST_SAFE_PYARROW:
            raise ImportError
    except ImportError:
        raise ValueError(f"To see what it holds, install pyarrow {_FIRST_SAFE_PYARROW} or later.") from None
    try:
        frame = pyarrow.parquet.ParquetFile(_HexFile(digits), buffer_size=_BUFFER_BYTES, pre_buffer=False)
        start = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_file(start, frame.schema_arrow) as writer:
            if frame.metadata.num_rows and (batch := next(frame.iter_batches(rows, use_threads=False), None)):
                writer.write(batch)
    except (ValueError, OSError, pyarrow.ArrowException):
        raise ValueError("It is not the Parquet that Airflow makes of a frame.") from None
    return start.getvalue().to_pybytes(), frame.metadata.num_rows


class _HexFile(io.RawIOBase):
    """A file whose bytes are decoded as they are read."""

    def __init__(self, digits: bytes | memoryview) -> None:
        self._digits = digits
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, len(self._digits) // 2)[whence]
        return self._position

    def read(self, size: Any = -1) -> bytes:
        start = 2 * self._position
        data = binascii.unhexlify(self._digits[start : None if size < 0 else start + 2 * size])
        self._position += len(data)
        return data
