"""Metrics, protocols, reports and benchmarks."""
