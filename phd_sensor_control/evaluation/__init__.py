"""Metrics, experiments, replay of recordings, and plots."""
