"""How common a value must be for the search to find it."""

import math

from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.discovery.evidence import TAG_COST, WHOLE_THRESHOLD

_NATS_A_BYTE = 3.9  # what lower-case text costs before anything is learned from the values found
_SLACK = 3.0  # standard errors, for luck and for the beam's limited width


def predict_detection_limit(params: Params, clients: float, size: int | None = None) -> float:
    """The share above which nearly all values of that many bytes are found. By default, the longest."""
    size = (params.max_bytes or 0) if size is None else size
    unset, gap = float(params.p_star), float(params.q_star - params.p_star)
    cost = _NATS_A_BYTE * size + TAG_COST + WHOLE_THRESHOLD
    error = math.sqrt(unset * (1 - unset) / clients) / abs(gap)
    # The beam must get through the text before the check bytes add their evidence.
    errors = math.sqrt(2 * cost * (size + 1 + tree.CHECK_BYTES / 2) / (size + 1)) + _SLACK
    # Under light noise, a value's own reports are the main source of chance.
    return errors * error + 2 * cost / clients
