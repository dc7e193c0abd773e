"""Timings of our models beside the fastest peer, all in one run."""
