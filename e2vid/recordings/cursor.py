"""Reading a stream of events piece by piece, from several places at once."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

from e2vid.events import MAX_TIME_US, Events


class Forkable[Item]:
    """An iterator whose forks go on from where it is. `itertools.tee` would keep 57 items more."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)
        self._link: list[Any] = []  # once read: an item, and the next link

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        if not self._link:
            self._link += next(self._items), []
        item, self._link = self._link
        return item

    def fork(self) -> Self:
        return copy.copy(self)


class Cursor:
    """A place in a stream of chunks. Only the events between it and its forks are held."""

    def __init__(self, chunks: Iterable[Events]) -> None:
        self._chunks = Forkable(chunks)
        self._rest = Events.empty()
        self.last_us = -MAX_TIME_US - 1
        """The time of the last event passed."""

    @property
    def next_us(self) -> int | None:
        """The time of the next event, or None at the end."""
        while not len(self._rest):
            if (events := next(self._chunks, None)) is None:
                return None
            self._rest = events
        return int(self._rest.t[0])

    def read(self, until_us: int = MAX_TIME_US, count: int = 2**63) -> Iterator[Events]:
        """Pass the events up to and at `until_us`, but at most `count`, in non-empty runs."""
        while count and (next_us := self.next_us) is not None and next_us <= until_us:
            length = min(count, self._rest.count_until(until_us))
            events, self._rest = self._rest[:length], self._rest[length:]
            self.last_us, count = int(events.t[-1]), count - length
            yield events

    def skip(self, until_us: int = MAX_TIME_US, count: int = 2**63) -> None:
        deque(self.read(until_us, count), maxlen=0)

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork._chunks = self._chunks.fork()
        return fork


def between(chunks: Iterable[Events], times_us: Iterable[int]) -> Iterator[Events]:
    """For each time, the events up to it that came after the time before."""
    cursor = Cursor(chunks)
    return (Events.concatenate([*cursor.read(t_us)]) for t_us in times_us)
