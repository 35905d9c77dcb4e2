from dataclasses import replace

import numpy as np

from l2s.tasks.timeline.tuning import best_threshold, least_change

GRID = np.arange(3, -3.1, -0.5)


def test_the_threshold_moves_to_a_peak_that_the_events_agree_on():
    assert least_change(GRID, -np.abs(GRID[:, None] - [1.5, 1.5, 1.5])) == 1.5


def test_the_threshold_stays_at_zero_when_one_event_alone_wants_it_moved():
    assert least_change(GRID, -np.abs(GRID[:, None] - [2, 0, 0]) * [5, 1, 1]) == 0


def test_thresholds_tried_together_give_the_summaries_of_each_alone(run, unseen):
    predictor, events, tried = run._predictor, [example.input for example in unseen], []
    task = predictor.task

    def merit(summaries):
        tried.append(summaries)
        return [sum(map(len, summaries))]

    chosen = best_threshold(predictor, task.encode(events), 1, merit)
    for index, threshold in ((0, 4.0), (20, 0.0), (40, -4.0)):
        alone = replace(predictor, task=task._having(options=replace(task.options, threshold=threshold)))
        assert tried[index] == alone.predict(events)
    assert tried[0] != tried[40] and chosen < 0
