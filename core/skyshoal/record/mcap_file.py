"""Writes blocks into `run.mcap`."""

from collections.abc import Sequence
from pathlib import Path

import zstandard
from mcap.writer import IndexType, Writer

from skyshoal.backend import Block
from skyshoal.columns import pack
from skyshoal.record.folder import FORMAT, Unwritable


class McapFile:
    def __init__(self, path: Path) -> None:
        self.unwritable: Unwritable | None = None
        self._path, self._file = path, path.open("wb")
        # No chunks and no index: they would grow in memory with the run, and a crash would lose
        # them. Blocks are compressed one by one, which also lets a reader skip topics cheaply.
        self._writer = Writer(self._file, use_chunking=False, index_types=IndexType.NONE)
        self._compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
        self._writer.start(profile=f"skyshoal/{FORMAT}")
        self._channels: dict[str, int] = {}

    def write(self, blocks: Sequence[Block]) -> None:
        """Raises `Unwritable` once, and writes nothing more after that."""
        if self.unwritable:
            return
        writer = self._writer
        try:
            for topic, time_ns, columns in blocks:
                if topic not in self._channels:
                    self._channels[topic] = writer.register_channel(topic, "msgpack+zstd", 0)
                data = self._compressor.compress(pack(columns))
                writer.add_message(self._channels[topic], time_ns, data, time_ns)
            writer.flush()  # type: ignore[no-untyped-call]
        except OSError as error:
            self.unwritable = Unwritable(self._path, error)
            raise self.unwritable from None

    def close(self) -> None:
        try:
            with self._file:
                if not self.unwritable:
                    self._writer.finish()  # type: ignore[no-untyped-call]
        except OSError as error:
            self.unwritable = Unwritable(self._path, error)
