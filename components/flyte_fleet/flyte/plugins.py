"""Flyte's plugins for jobs that an operator runs."""

from __future__ import annotations

from typing import Literal

Plugin = Literal["pytorch", "tensorflow", "mpi", "ray", "spark", "dask"]
