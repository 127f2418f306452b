"""Holds what has been read on disk, since a conversation or a trace may go on at the very end of the input."""

import os
import pickle
from typing import IO, Any


class Spool:
    def __init__(self, unnamed_file: IO[bytes]) -> None:
        self._file = unnamed_file

    def put(self, value: Any) -> int:
        position = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)
        return position

    def get(self, position: int) -> Any:
        self._file.seek(position)
        return pickle.load(self._file)
