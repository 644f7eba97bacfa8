"""Where scoring has got to: the windows and the open incidents, and the file that carries them from run to run."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from oddrow.context.windows import State, Windows
from oddrow.errors import InputError
from oddrow.files import PathLike, replacing
from oddrow.model.store import checksum, unpacked
from oddrow.triage.incidents import Incident, Tracker

_FORMAT = 1


class _Facts(msgspec.Struct):
    format: int
    windows: str  # a digest, as a state means nothing to other windows
    rows: int
    opened: int
    incidents: list[Incident]


@dataclass
class Progress:
    windows: Windows
    state: State = field(default_factory=State)
    tracker: Tracker = field(default_factory=Tracker)

    @property
    def now(self) -> float:
        """By the clock of the rows so far."""
        return float(np.nan_to_num(self.state.recent.get("now", [np.nan])[-1], nan=-np.inf))

    def save(self, path: PathLike) -> None:
        """Arrays and JSON, like a model. The file appears whole or not at all."""
        arrays = {f"recent//{name}": values for name, values in self.state.recent.items()}
        for owner, memory in self.state.memories.items():
            arrays[f"keys/{owner}/"] = memory.keys
            arrays |= {
                f"records/{owner}/{name}": record.take(memory.slots, axis=1) for name, record in memory.records.items()
            }
        incidents = list(self.tracker.open.values())
        facts = _Facts(_FORMAT, self.windows.digest, self.state.rows, self.tracker.opened, incidents)
        text = msgspec.json.encode(facts).decode()
        header = json.dumps({"sha256": checksum(arrays, text), "facts": text})
        with replacing(path) as stream:
            stream.write(safetensors.numpy.save(arrays, {"oddrow state": header}))

    @classmethod
    def load(cls, windows: Windows, path: PathLike) -> Self:
        """A file that does not exist yet is a fresh start."""
        if not Path(path).exists():
            return cls(windows)
        try:
            header, arrays = unpacked(path, "oddrow state")
            facts = msgspec.json.decode(header["facts"], type=_Facts)
            is_intact = header["sha256"] == checksum(arrays, header["facts"])
        except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a state that Oddrow wrote, or is damaged") from error
        if not is_intact:
            raise InputError(f"{path} is damaged: its checksum does not match")
        if (facts.format, facts.windows) != (_FORMAT, windows.digest):
            raise InputError(f"{path} was written for other columns or windows than this model's; start a new state")
        state = State(facts.rows)
        for key, array in arrays.items():
            kind, owner, name = key.split("/")
            if kind == "recent":
                state.recent[name] = array
            elif kind == "keys":
                state.memories[owner].keys, state.memories[owner].slots = array, np.arange(len(array))
            else:
                state.memories[owner].records[name] = array
        return cls(windows, state, Tracker(facts.rows, facts.opened, {one.number: one for one in facts.incidents}))
