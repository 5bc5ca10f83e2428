"""Stands in for torchvision, which has no CPU build for this PyTorch. Qwen3.5's text model only imports it."""

import sys
from unittest.mock import MagicMock

__version__ = "0.29.2"

for name in "io", "transforms", "transforms.functional", "transforms.v2", "transforms.v2.functional":
    sys.modules[f"torchvision.{name}"] = MagicMock()
