"""The algorithms, by the names that `--algo` takes."""

from l2s.algorithms.aggrevate import Aggrevate
from l2s.algorithms.bandit import Bandit
from l2s.algorithms.base import Algorithm
from l2s.algorithms.dagger import Dagger
from l2s.algorithms.lols import Lols
from l2s.algorithms.searn import Searn
from l2s.algorithms.ta import Ta
from l2s.algorithms.tg import Tg

__all__ = ["ALGORITHMS", "Aggrevate", "Algorithm", "Bandit", "Dagger", "Lols", "Searn", "Ta", "Tg"]

ALGORITHMS: dict[str, Algorithm] = {
    "tg": Tg(),
    "ta": Ta(),
    "dagger": Dagger(),
    "aggrevate": Aggrevate(),
    "searn": Searn(),
    "lols": Lols(),
    "bandit": Bandit(),
}
