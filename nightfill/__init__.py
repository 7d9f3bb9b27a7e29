"""Nightly enriched shopping histories and recommendations."""

import os

# By default PyTorch's idle threads spin, which slows it tenfold on a machine that has other work to do.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
