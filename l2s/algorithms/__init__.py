"""The built-in algorithms."""

from l2s.algorithms.aggrevate import Aggrevate
from l2s.algorithms.bandit import Bandit
from l2s.algorithms.dagger import Dagger
from l2s.algorithms.lols import Lols
from l2s.algorithms.searn import Searn
from l2s.algorithms.ta import Ta
from l2s.algorithms.tg import Tg

__all__ = ["Aggrevate", "Bandit", "Dagger", "Lols", "Searn", "Ta", "Tg"]
