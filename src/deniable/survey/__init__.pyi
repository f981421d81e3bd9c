from .correlation import correlate as correlate
from .estimation.api import estimate as estimate
from .experiments.api import lift as lift
from .journal import tabulate as tabulate
from .planning.api import plan as plan
from .randomization import randomize as randomize
from .regression.api import regress as regress
from .simulation import simulate as simulate
