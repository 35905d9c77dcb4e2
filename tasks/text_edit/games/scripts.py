"""Dynamic programming over edits: the paper's scripts, and the best edits from any state.

An edit (left, right, token) puts the token, or nothing if it is -1, in the place of `text[left:right]`.
"""

from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Bools, Ints, kernel

EDITS_PER_ERROR = 10
"""In the training loss, this many edits cost as much as one token left wrong."""

# A cost in the tables is loss * _COUNT + edits, with the loss in edits. So of two equally good ways the
# shorter wins, and both numbers can be read off the total.
_COUNT = 1 << 20
_EDIT = _COUNT + 1
_ERROR = _COUNT * EDITS_PER_ERROR


class Rules(NamedTuple):
    """The edits of a game. None of them takes an unknown token out of the text, unless inside a bracket."""

    inserts: bool
    deletes: bool
    replaces: bool
    place: Ints  # [V] where each token is among the writable ones, or -1
    opening: int = -1  # with these two, only a whole bracket or a writable token outside one is replaced
    closing: int = -1
    brackets: bool = False


class Goals(NamedTuple):
    """The acceptable targets. Example e has those from `first[e]` up to `first[e + 1]`."""

    ids: Ints
    starts: Ints  # of each target in `ids`
    first: Ints
    all_or_nothing: bool  # the loss is 0 on reaching any target, by any number of edits, and otherwise 1


@kernel
def script(source: Ints, target: Ints, replaces: bool) -> Ints:
    """A shortest script [k, 3] from left to right, in the source's positions: Levenshtein's, or else LCS's.

    The trace back goes to the smallest neighbour; on a tie diagonally, then by inserting, then by deleting.
    """
    n, m = len(source), len(target)
    table = np.empty((n + 1, m + 1), np.int32)
    table[0] = np.arange(m + 1)
    for i in range(1, n + 1):
        table[i, 0] = i
        for j in range(1, m + 1):
            change = 0 if source[i - 1] == target[j - 1] else 1 if replaces else 2
            table[i, j] = min(table[i - 1, j - 1] + change, table[i, j - 1] + 1, table[i - 1, j] + 1)
    edits = np.empty((table[n, m], 3), np.int32)
    i, j, far = n, m, n + m + 1
    while table[i, j]:
        diagonal = table[i - 1, j - 1] if i and j else far
        insert = table[i, j - 1] if j else far
        delete = table[i - 1, j] if i else far
        edit = edits[table[i, j] - 1]
        if diagonal <= min(insert, delete) and (replaces or source[i - 1] == target[j - 1]):
            edit[0], edit[1], edit[2] = i - 1, i, target[j - 1]  # a match is overwritten by the next edit
            i, j = i - 1, j - 1
        elif insert <= delete:
            edit[0], edit[1], edit[2] = i, i, target[j - 1]
            j -= 1
        else:
            edit[0], edit[1], edit[2] = i - 1, i, -1
            i -= 1
    return edits


@kernel
def _writable(token: int, rules: Rules) -> bool:
    return token < len(rules.place) and rules.place[token] >= 0


@kernel
def _span_ends(text: Ints, rules: Rules) -> Ints:
    """Where the replaceable span that starts at each token ends, or 0."""
    ends = np.zeros(len(text), np.int32)
    depth = start = 0
    for i in range(len(text) if rules.replaces else 0):
        if not rules.brackets:
            ends[i] = i + 1 if text[i] < len(rules.place) else 0
        elif text[i] == rules.opening:
            start = start if depth else i
            depth += 1
        elif depth:
            depth -= text[i] == rules.closing
            ends[start] = 0 if depth else i + 1
        elif _writable(text[i], rules):
            ends[i] = i + 1
    return ends


@kernel
def span_ends(texts: Ints, lengths: Ints, rules: Rules) -> Ints:
    """For padded texts [N, W], where the replaceable span that starts at each position ends, or 0."""
    ends = np.zeros(texts.shape, np.int32)
    for row in range(len(texts)):
        ends[row, : lengths[row]] = _span_ends(texts[row, : lengths[row]], rules)
    return ends


@kernel
def _costs(text: Ints, target: Ints, ends: Ints, rules: Rules, budget: int) -> Ints:
    """The least cost [k, i, j] of text[i:] against target[j:] with k edits left. Budget -1 is endless."""
    n, m = len(text), len(target)
    spend = int(budget >= 0)
    table = np.zeros((max(budget, 0) + 1, n + 1, m + 1), np.int64)
    for k in range(len(table)):
        here, less = table[k], table[max(k - spend, 0)]
        for i in range(n, -1, -1):
            end = ends[i] if i < n else 0
            deletes = rules.deletes and i < n and text[i] < len(rules.place)
            for j in range(m, -1, -1):
                if i < n and j < m:
                    wrong = 0 if text[i] == target[j] else _ERROR
                    cost = min(here[i + 1, j + 1] + wrong, here[i + 1, j] + _ERROR, here[i, j + 1] + _ERROR)
                elif i < n or j < m:
                    cost = (here[i + 1, j] if i < n else here[i, j + 1]) + _ERROR
                else:
                    continue
                if k >= spend:
                    writes = j < m and target[j] < len(rules.place) and rules.place[target[j]] >= 0
                    if rules.inserts and writes:
                        cost = min(cost, less[i, j + 1] + _EDIT)
                    if deletes:
                        cost = min(cost, less[i + 1, j] + _EDIT)
                    if end and j < m:
                        cost = min(cost, less[end, j + 1] + _EDIT + (0 if writes else _ERROR))
                    if end:  # a long span is better off as one wrong token
                        cost = min(cost, less[end, j] + _EDIT + _ERROR)
                here[i, j] = cost
    return table


@kernel
def _affordable_costs(text: Ints, target: Ints, ends: Ints, rules: Rules, budget: int) -> tuple[Ints, int]:
    """The table of `_costs`, and how far an edit moves down in it. Mostly the budget does not bind."""
    if budget:
        table = _costs(text, target, ends, rules, -1)
        if table[0, 0, 0] % _COUNT <= budget:
            return table, 0
    return _costs(text, target, ends, rules, budget), 1


@kernel
def _loss(cost: int, goals: Goals) -> float:
    loss = cost // _COUNT
    return 1.0 * (loss > cost % _COUNT) if goals.all_or_nothing else loss / EDITS_PER_ERROR


@kernel
def _note(found: list[tuple[int, int, int, int]], row: int, left: int, right: int, token: int) -> None:
    edit: Any = (row, np.int64(left), np.int64(right), np.int64(token))
    at = len(found) - 1
    while at >= 0 and found[at][0] == row:
        if found[at] == edit:
            return
        at -= 1
    found.append(edit)


@kernel
def _note_cheapest(
    found: list[tuple[int, int, int, int]],
    row: int,
    text: Ints,
    target: Ints,
    ends: Ints,
    rules: Rules,
    table: Ints,
    spend: int,
) -> None:
    """Note every edit on a cheapest way through the table, from left to right."""
    n, m = len(text), len(target)
    on_way: Bools = np.zeros(table.shape, np.bool_)
    on_way[-1, 0, 0] = True
    anything = int(np.argmax(rules.place == 0))
    for i in range(n + 1):
        end = ends[i] if i < n else 0
        for j in range(m + 1):
            for k in range(len(table)):
                if not on_way[k, i, j]:
                    continue
                cost = table[k, i, j]
                if i < n and j < m and table[k, i + 1, j + 1] + (text[i] != target[j]) * _ERROR == cost:
                    on_way[k, i + 1, j + 1] = True
                if i < n and table[k, i + 1, j] + _ERROR == cost:
                    on_way[k, i + 1, j] = True
                if j < m and table[k, i, j + 1] + _ERROR == cost:
                    on_way[k, i, j + 1] = True
                if k < spend:
                    continue
                writes = j < m and _writable(target[j], rules)
                token = target[j] if writes else anything
                for legal, right, used, written, errors in (
                    (end > 0 and j < m, int(end), 1, int(token), int(not writes)),
                    (rules.inserts and writes, i, 1, int(token), 0),
                    (rules.deletes and i < n and text[i] < len(rules.place), i + 1, 0, -1, 0),
                    (end > 0, int(end), 0, anything, 1),
                ):
                    if legal and table[k - spend, right, j + used] + _EDIT + errors * _ERROR == cost:
                        on_way[k - spend, right, j + used] = True
                        _note(found, row, i, right, written)


@kernel
def best_edits(
    texts: Ints, lengths: Ints, example: Ints, budgets: Ints, rules: Rules, goals: Goals, listing: bool
) -> tuple[np.ndarray, Ints]:
    """The least loss [N] that each padded text can reach with its budget of edits, and how.

    If `listing`, the second result has a row (text, left, right, token) for each edit that keeps that loss
    within reach, with the first edit of `script` first. A text that no edit helps has none.
    """
    losses = np.full(len(texts), np.inf)
    found = [(0, 0, 0, 0) for _ in range(0)]
    for row in range(len(texts)):
        text = texts[row, : lengths[row]].copy()
        ends = _span_ends(text, rules)
        first = len(found)
        for goal in range(goals.first[example[row]], goals.first[example[row] + 1]):
            target = goals.ids[goals.starts[goal] : goals.starts[goal + 1]]
            table, spend = _affordable_costs(text, target, ends, rules, budgets[row])
            cost = table[-1, 0, 0]
            loss = _loss(cost, goals)
            if loss > losses[row]:
                continue
            if loss < losses[row]:
                losses[row] = loss
                del found[first:]
            if cost == 0:
                del found[first:]
                break
            if not listing or cost % _COUNT == 0 or (goals.all_or_nothing and loss):
                continue
            leads = len(found) == first
            _note_cheapest(found, row, text, target, ends, rules, table, spend)
            if leads and not rules.brackets and len(found) > first + 1:
                left, right, token = script(text, target, rules.replaces or not rules.deletes)[0]
                for at in range(first, len(found)):
                    if found[at][1] == left and found[at][2] == right and found[at][3] == token:
                        found.insert(first, found.pop(at))
    edits = np.empty((len(found), 4), np.int32)
    for at, edit in enumerate(found):
        edits[at] = edit
    return losses, edits
