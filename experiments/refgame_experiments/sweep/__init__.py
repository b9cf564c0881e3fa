"""Sweeps: a grid of benchmarks, run as local processes or a Slurm job array."""
