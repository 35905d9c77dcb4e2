"""The arc-hybrid transition system and its oracles, compiled.

A state is a table [entries, 6]. Entry 0 is the first word of the buffer, and entries 1 to depth are the
stack from the bottom, above a ROOT that is not stored; the rest are zeros. An entry holds a word (from 1),
its two leftmost and two rightmost children (0 for none) and how many it has on each side. The first word of
the buffer has no right children, so its entry keeps the stack's depth there. Finished arcs are not kept:
nothing ahead depends on them, and so roll-outs that differ only in them can merge.

Per-word arrays hold all sentences in a row, each with a place for ROOT first; `base` is that place.
"""

import numpy as np

from l2s.core.arrays import Array, Bools, Floats, Ints, inlined_kernel, kernel

SHIFT, RIGHT, LEFT = range(3)
WORD, LEFTMOST, LEFT_NEXT, RIGHTMOST, RIGHT_NEXT, CHILDREN = range(6)
DEPTH = RIGHTMOST
FIELDS = 6
SIDE = 4  # CHILDREN is SIDE * left + right, each counted up to SIDE - 1

# What `look` finds. l and r are the outermost children, l2 and r2 the next.
PLACES = (
    *("s0", "s1", "s2", "b0", "b1", "b2", "b3", "s0l", "s0l2", "s0r", "s0r2"),
    *("s1l", "s1l2", "s1r", "s1r2", "b0l", "b0l2", "s0-1", "s0+1", "s1+1", "b0-1"),
)
COUNTS = ("s0.children", "s1.children", "b0.children", "s1_s0", "s0_b0", "depth", "rest")


@kernel
def legal(data: Array, lengths: Ints) -> Ints:
    moves = np.empty((len(data), 3), np.int32)
    for row in range(len(data)):
        depth, buffered = data[row, 0, DEPTH], data[row, 0, WORD] <= lengths[row]
        moves[row, SHIFT] = SHIFT if buffered else -1
        moves[row, RIGHT] = RIGHT if depth > 1 or not buffered else -1  # ROOT takes its child last
        moves[row, LEFT] = LEFT if depth > 0 and buffered else -1
    return moves


@kernel
def step(data: Array, moves: Ints) -> Array:
    after = data.copy()
    for row in range(len(data)):
        make_move(after[row], moves[row])
    return after


@inlined_kernel
def make_move(state: Array, move: int) -> None:
    depth = state[0, DEPTH]
    if move == SHIFT:
        for field in (WORD, LEFTMOST, LEFT_NEXT, CHILDREN):
            state[depth + 1, field], state[0, field] = state[0, field], 0
        state[depth + 1, RIGHTMOST] = state[depth + 1, RIGHT_NEXT] = 0
        state[0, WORD], state[0, DEPTH] = state[depth + 1, WORD] + 1, depth + 1
    else:
        if move == LEFT:
            state[0, LEFTMOST], state[0, LEFT_NEXT] = state[depth, WORD], state[0, LEFTMOST]
            state[0, CHILDREN] += SIDE * (state[0, CHILDREN] // SIDE < SIDE - 1)
        elif depth > 1:
            head = depth - 1
            state[head, RIGHTMOST], state[head, RIGHT_NEXT] = state[depth, WORD], state[head, RIGHTMOST]
            state[head, CHILDREN] += state[head, CHILDREN] % SIDE < SIDE - 1
        for field in range(FIELDS):
            state[depth, field] = 0
        state[0, DEPTH] = depth - 1


@kernel
def arcs(data: Array, moves: Ints) -> tuple[Ints, Ints]:
    """The child [N] and head [N] of the arc that each move makes; both 0 for a shift."""
    child, head = np.zeros(len(data), np.int64), np.zeros(len(data), np.int64)
    for row in range(len(data)):
        child[row], head[row] = arc_of(data[row], moves[row])
    return child, head


@inlined_kernel
def arc_of(state: Array, move: int) -> tuple[int, int]:
    depth = state[0, DEPTH]
    head = state[0, WORD] if move == LEFT else state[depth - 1, WORD] if move == RIGHT and depth > 1 else 0
    return (state[depth, WORD] if move != SHIFT else 0), head


@kernel
def look(data: Array, lengths: Ints) -> tuple[Ints, Ints]:
    """The words [N, PLACES] around each state, 0 for none, and its COUNTS."""
    places = np.empty((len(data), len(PLACES)), np.int32)
    counts = np.empty((len(data), len(COUNTS)), np.int32)
    for row in range(len(data)):
        look_at(data[row], lengths[row], places[row], counts[row])
    return places, counts


@inlined_kernel
def look_at(state: Array, length: int, at: Ints, count: Ints) -> None:
    at[:], count[:] = 0, 0
    depth, front = state[0, DEPTH], state[0, WORD]
    for down in range(min(depth, 3)):
        at[down] = state[depth - down, WORD]
    for down in range(min(depth, 2)):
        for field in range(4):
            at[7 + 4 * down + field] = state[depth - down, LEFTMOST + field]
        count[down] = state[depth - down, CHILDREN]
    for ahead in range(min(length + 1 - front, 4)):
        at[3 + ahead] = front + ahead
    at[15], at[16], at[20] = state[0, LEFTMOST], state[0, LEFT_NEXT], front - 1
    if depth > 0:
        at[17], at[18] = at[0] - 1, at[0] + 1 if at[0] < length else 0
        count[4] = _bucket(front - at[0]) if front <= length else 0
    if depth > 1:
        at[19], count[3] = at[1] + 1, _bucket(at[0] - at[1])
    count[2], count[5], count[6] = state[0, CHILDREN], min(depth, 4), _bucket(length + 1 - front)


@kernel
def top(data: Array) -> Array:
    """All that `legal` and `look` read of each state [N, 20]: three entries, and the word below them."""
    seen = np.zeros((len(data), 3 * FIELDS + 2), data.dtype)
    for row in range(len(data)):
        depth = data[row, 0, DEPTH]
        for field in range(FIELDS):
            seen[row, field] = data[row, 0, field]
            for down in range(min(depth, 2)):
                seen[row, (1 + down) * FIELDS + field] = data[row, depth - down, field]
        seen[row, -1] = data[row, depth - 2, WORD] if depth > 2 else 0
    return seen


@kernel
def _bucket(distance: int) -> int:
    return distance if distance < 5 else 5 if distance < 8 else 6 if distance < 14 else 7


@kernel
def atoms(places: Ints, counts: Ints, base: Ints, traits: Array) -> Array:
    """The traits of the word in each place, and then the counts: [N, places * traits + counts]."""
    width, first_count = traits.shape[1], places.shape[1] * traits.shape[1]
    table = np.empty((len(places), first_count + counts.shape[1]), np.uint32)
    for row in range(len(places)):
        for place in range(places.shape[1]):
            word = np.uint64(base[row] + places[row, place])
            for trait in range(width):
                table[row, np.uint64(place * width + trait)] = traits[word, trait]
        for count in range(counts.shape[1]):
            table[row, first_count + count] = counts[row, count]
    return table


@kernel
def buildable(heads: Ints, bases: Ints) -> Bools:
    """Whether the parser can build each tree: it is projective and has one root."""
    found, stack = np.empty(len(bases) - 1, np.bool_), np.empty(len(heads), np.int64)
    children = np.zeros(len(heads), np.int64)  # that are not yet attached
    for tree in range(len(found)):
        head, left, depth = heads[bases[tree] : bases[tree + 1]], children[bases[tree] :], 0
        for word in range(1, len(head)):
            left[head[word]] += 1
        for front in range(1, len(head) + 1):
            while depth and not left[stack[depth - 1]]:
                parent = head[stack[depth - 1]]
                if parent != front and (depth == 1 or parent != stack[depth - 2]):
                    break
                left[parent], depth = left[parent] - 1, depth - 1
            stack[depth], depth = front, depth + 1
        found[tree] = depth == 2  # the root, and the end of the buffer
    return found


@kernel
def move_costs(data: Array, base: Ints, heads: Ints, last_child: Ints) -> Ints:
    """How many true arcs that are still within reach each move [N, 3] gives up (Goldberg and Nivre 2013)."""
    costs = np.zeros((len(data), 3), np.int32)
    for row in range(len(data)):
        _find_costs(data[row], heads[base[row] :], last_child[base[row] :], costs[row])
    return costs


@inlined_kernel
def _find_costs(state: Array, head: Ints, last_child: Ints, costs: Ints) -> None:
    depth, front = state[0, DEPTH], state[0, WORD]
    if depth:
        top, below = state[depth, WORD], state[depth - 1, WORD] if depth > 1 else 0
        orphans = 0
        for word in range(front, last_child[top] + 1):
            orphans += head[word] == top
        costs[RIGHT] = orphans + (head[top] >= front)
        costs[LEFT] = orphans + (head[top] == below or head[top] > front)
        costs[SHIFT] = head[front] == 0
        for level in range(1, depth + 1):
            word = state[level, WORD]
            costs[SHIFT] += (head[word] == front) + int(head[front] == word and level < depth)


@kernel
def oracle_errors(data: Array, base: Ints, lengths: Ints, heads: Ints, last_child: Ints) -> Floats:
    """How many wrong heads come of always taking the first of the moves with the least cost."""
    wrong, costs = np.zeros(len(data)), np.empty(3, np.int32)
    for row in range(len(data)):
        state, head, last = data[row].copy(), heads[base[row] :], last_child[base[row] :]
        while state[0, DEPTH] or state[0, WORD] <= lengths[row]:
            move = SHIFT if state[0, WORD] <= lengths[row] else RIGHT
            if move == SHIFT and state[0, DEPTH]:
                _find_costs(state, head, last, costs)
                move = RIGHT if state[0, DEPTH] > 1 and costs[RIGHT] < costs[SHIFT] else SHIFT
                move = LEFT if costs[LEFT] < costs[move] else move
            child, parent = arc_of(state, move)
            wrong[row] += child > 0 and parent != head[child]
            make_move(state, move)
    return wrong


@kernel
def out_of_reach(data: Array, base: Ints, lengths: Ints, heads: Ints) -> Floats:
    """How many of the words that have no head yet can no longer get their true one."""
    lost = np.zeros(len(data))
    stacked = np.zeros(data.shape[1] + 1, np.bool_)
    for row in range(len(data)):
        state, head = data[row], heads[base[row] :]
        front, below = state[0, WORD], 0
        stacked[:front] = False
        stacked[0] = True
        for level in range(1, state[0, DEPTH] + 1):
            word = state[level, WORD]
            lost[row] += head[word] != below and head[word] < front
            stacked[word], below = True, word
        for word in range(front, lengths[row] + 1):
            lost[row] += head[word] < front and not stacked[head[word]]
    return lost


@kernel
def chain_errors(data: Array, base: Ints, lengths: Ints, heads: Ints) -> Floats:
    """How many wrong heads come of shifting all words and attaching each to the one below it."""
    wrong = np.zeros(len(data))
    for row in range(len(data)):
        state, head, below = data[row], heads[base[row] :], 0
        for level in range(1, state[0, DEPTH] + 1):
            wrong[row] += head[state[level, WORD]] != below
            below = state[level, WORD]
        for word in range(state[0, WORD], lengths[row] + 1):
            wrong[row] += head[word] != below
            below = word
    return wrong
