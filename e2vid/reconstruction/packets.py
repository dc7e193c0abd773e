"""Events as other libraries hand them over."""

import numpy as np

from e2vid.events import Events

_FIELD_NAMES = (("x",), ("y",), ("t", "timestamp", "ts"), ("p", "polarity", "on", "pol"))


def packet_columns(packet: object) -> tuple[np.ndarray, ...]:
    """`x, y, t, p` of `Events` or of a structured array, whatever the order of its fields."""
    if isinstance(packet, Events):
        return packet.columns
    array = np.atleast_1d(np.asarray(packet))
    fields = array.dtype.names or ()
    found = [next((name for name in names if name in fields), None) for names in _FIELD_NAMES]
    if None in found:
        given = f"the fields {', '.join(fields)}" if fields else f"{array.dtype} {array.shape}"
        raise ValueError(
            f"a packet is a structured array with fields x, y, t or timestamp, and p or polarity, "
            f"not {given}; pass other arrays as x, y, t, p"
        )
    return tuple(array[name] for name in found if name is not None)
