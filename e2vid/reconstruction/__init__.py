"""From streams of events to frames and videos."""
