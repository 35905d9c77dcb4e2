"""A pairwise ranking objective: l2s train --task tagging --objective examples/pairwise.py"""

from torch.nn.functional import softplus

import l2s


class Pairwise(l2s.Objective):
    def values(self, scores, regrets, normalised):
        gap = (regrets[:, None, :] - regrets[:, :, None]).nan_to_num(posinf=0, neginf=0).relu()
        return (gap * softplus(scores[:, None, :] - scores[:, :, None])).sum(dim=(1, 2))
