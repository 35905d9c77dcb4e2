"""LOLS whose beta falls linearly over the run: l2s train --task tagging --algo examples/annealed_lols.py"""

from dataclasses import dataclass, replace

from l2s.algorithms import Lols


@dataclass(frozen=True)
class AnnealedLols(Lols):
    beta: float = 1.0  # beta at the start of the run
    final_beta: float = 0.0  # beta at its end

    def collect(self, search):
        beta = self.beta + (self.final_beta - self.beta) * search.progress
        return Lols.collect(replace(self, beta=beta), search)
