"""Following a source that does not wait."""

import time
from collections.abc import Iterator, Sequence

from e2vid.reconstruction.live import Backlog
from e2vid.recordings import Recording
from e2vid.viewer.player import FRAME_S, Player

SILENCE_S = 1


class LivePlayer(Player):
    """Each frame takes in all that has arrived, so pictures are skipped before events are shed."""

    def __init__(
        self,
        recording: Recording,
        models: Sequence[str],
        source_arguments: Sequence[str],
        max_lag_s: float,
    ) -> None:
        super().__init__(recording, models, source_arguments)
        self.screen.show(live=True, status="waiting", shed=0)
        self._job = self._follow(Backlog(recording.chunks(), max_lag_s))

    def _follow(self, backlog: Backlog) -> Iterator[float]:
        def shed_so_far() -> int:
            return backlog.shed_events + getattr(self.recording, "skipped_events", 0)

        origin_us, shed, due = None, 0, time.monotonic()
        while not backlog.is_finished():
            due = max(due + FRAME_S, time.monotonic())
            yield due - time.monotonic()
            for events in backlog.waiting():
                if origin_us is None:
                    origin_us = self._shown_us = int(events.t[0])
                self._push(events)
                now_us = int(events.t[-1])
            if self._event_count and origin_us is not None:
                before, shed = shed, shed_so_far()
                rate = (self._event_count + shed - before) * 1e6 / max(1, now_us - self._shown_us)
                facts = {"time": (now_us - origin_us) / 1e6, "rate": rate, "shed": shed}
                self._show_frame(now_us, backlog.arrived, status="live", **facts)
            elif time.monotonic() - backlog.arrived > SILENCE_S:
                self.screen.show(status="waiting", rate=0, shed=shed_so_far())
        self.screen.show(status="ended", rate=0, shed=shed_so_far())
