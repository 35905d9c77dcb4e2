from pathlib import Path

import l2s

SCHEDULING = Path(__file__).parents[2] / "examples" / "scheduling.py"


def test_lols_beats_the_greedy_reference_on_unseen_instances_and_imitation_does_not(tmp_path):
    options = {"epochs": 1, "limit": 150, "settings": {"jobs": 7, "batch": 16}, "quiet": True}
    lols, dagger = (
        l2s.train(SCHEDULING, algo=algo, out=tmp_path / algo, **options) for algo in ("lols", "dagger")
    )
    greedy = lols.results["reference"]["loss"]
    assert lols.dev["loss"] < 0.8 * greedy
    assert dagger.dev["loss"] > 0.9 * greedy
