from .correlation import correlate as correlate
from .estimation import estimate as estimate
from .experiments import lift as lift
from .journal import tabulate as tabulate
from .planning import plan as plan
from .randomization import randomize as randomize
from .regression import regress as regress
from .simulation import simulate as simulate
