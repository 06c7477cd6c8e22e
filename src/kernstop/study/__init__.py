"""Simulation studies: config, data, runner, store and summaries."""
