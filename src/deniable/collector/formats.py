"""What a collection can be exported as."""

from typing import Literal

Format = Literal["rows", "counts", "params", "map", "reports", "results"]
