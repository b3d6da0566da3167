"""The members of each gate, as flowWorkspace stores them in a sample's .pb file.

The file is one protocol buffer. The numbers below are those of its fields in cytolib's GatingSet.proto.
"""

from collections import defaultdict
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from rarecells.arrays import Mask

NODES, PROPERTIES, NAME, MEMBERS = 2, 1, 1, 5
N_EVENTS, STORAGE, PLACES, BITS = 1, 2, 3, 4
AS_BITS, AS_PLACES = 0, 1


def read_number(stream: BytesIO) -> int:
    number = 0
    for shift in count(0, 7):
        number |= ((byte := stream.read(1)[0]) & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def fields(message: bytes) -> dict[int, list[Any]]:
    """By field, its numbers or its strings of bytes. The messages that are read here hold nothing else."""
    stream, found = BytesIO(message), defaultdict(list)
    while stream.tell() < len(message):
        key, value = read_number(stream), read_number(stream)
        found[key >> 3].append(stream.read(value) if key & 7 else value)
    return found


def members(stored: dict[int, list[Any]]) -> Mask:
    [n_events], [storage], packed = stored[N_EVENTS], stored[STORAGE], b"".join(stored[BITS] + stored[PLACES])
    if storage == AS_BITS:
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=n_events, bitorder="little").astype(bool)
    stream, inside = BytesIO(packed), np.full(n_events, storage != AS_PLACES)
    while stream.tell() < len(packed):
        inside[read_number(stream)] = True
    return inside


def read_gates(path: Path) -> dict[str, Mask]:
    """By name. A gate whose members are not stored is left out."""
    stream = BytesIO(path.read_bytes())
    [tree] = fields(stream.read(read_number(stream)))[NODES]
    nodes = (fields(fields(node)[PROPERTIES][0]) for node in fields(tree)[1])
    return {node[NAME][0].decode(): members(fields(node[MEMBERS][0])) for node in nodes if node[MEMBERS]}
