import os
from unittest.mock import patch

import pytest


@pytest.fixture(scope="module")
def cluster():
    """Two Ray nodes on loopback, with one CPU each. The second one's processes have NODE=second."""
    from ray.cluster_utils import Cluster

    from l2s.parallel.cluster import away_from_home, confined

    with confined() as folder, patch.dict(os.environ, RAY_TMPDIR=str(folder)):
        nodes = Cluster()
        try:
            with away_from_home(folder):
                common = {"num_cpus": 1, "resources": {"TPU": 0}, "include_log_monitor": False}
                nodes.add_node(include_dashboard=False, no_monitor=True, **common)
                nodes.add_node(env_vars={"NODE": "second"}, **common)
            yield nodes
        finally:
            nodes.shutdown()
