"""A slot network as a policy of the games: its choices under masks, and its minibatches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from annotated_types import Ge, MultipleOf
from torch import Tensor

from l2s.arrays import Array, Bools, Floats, Ints, starts_of
from l2s.options import Count, Share, Size
from l2s.policies.base import Objective, Scorer
from l2s.policies.network import NetworkOptions, NetworkPolicy
from l2s.policies.objectives import objective_values
from l2s.search.lesson import Lesson
from l2s.space import States
from l2s.task import Task
from l2s.tasks.text_edit.arithmetic import integers
from l2s.tasks.text_edit.games import Game
from l2s.tasks.text_edit.layers import Memory, SlotNetwork, select, value_features
from l2s.tasks.text_edit.task import TextEdit
from l2s.tasks.text_edit.tokens import END, UNKNOWN

_AT_ONCE = 8192  # tokens in one call of the network, outside of training
_SCORED_AT_ONCE = 400  # states
_LEAST_HARD = 1e-3  # so that the last few faults of an update do not take all the focus
_LIKE_LENGTH = 16  # texts are sorted this coarsely, since a finer order would sort the actions as well
_HIDDEN = 0.02  # the share of real text's tokens that training shows as unknown


@dataclass(frozen=True)
class EditorOptions(NetworkOptions):
    minibatch: Size = 100  # states in one step of the optimiser


@dataclass(frozen=True)
class GameOptions(EditorOptions):
    focus: Share = 0.0  # this share of an update's states is drawn anew, the harder ones more often


@dataclass(frozen=True)
class EncoderOptions(EditorOptions):
    width: Annotated[int, Ge(2), MultipleOf(2)] = 64
    layers: Size = 1
    dropout: Share = 0.0
    numbers: bool = False  # whether integers are also embedded by their value
    waves: Count = 3  # how many periods that embedding has
    log_waves: Count = 3  # and how many in the logarithm of the value


@dataclass(frozen=True)
class EncodedGameOptions(EncoderOptions, GameOptions):
    pass


class Editor(NetworkPolicy):
    """A network that reads the tokens of the text-editing task."""

    options: Any = EncoderOptions()

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        """The largest integer and the longest input, which shape the network and so never change."""
        largest = max(map(float, integers(task.fitted["tokens"])), default=0.0)
        return earlier or {"largest": largest, "longest": max(len(text.ids) for text in inputs)}

    @classmethod
    def unused(cls, options: Any) -> dict[str, str]:
        if isinstance(options, EncoderOptions) and not options.numbers:
            return dict.fromkeys(
                ("waves", "log_waves"), "integers are embedded by value only with numbers=true"
            )
        return {}

    @property
    def editing(self) -> TextEdit:
        assert isinstance(self.task, TextEdit)
        return self.task

    def values(self) -> Floats | None:
        if not self.options.numbers:
            return None
        scale, options = max(self.fitted["largest"], 10), self.options
        return value_features(self.editing.vocabulary.tokens, scale, options.waves, options.log_waves)

    def tokens(self, texts: Ints, lengths: Ints) -> tuple[Tensor, Tensor]:
        """Padded texts, with a column to spare, as `SlotNetwork.encode` takes them."""
        texts = texts[:, : lengths.max() + 1]
        texts = np.where(texts < self.editing.vocabulary.size, texts, UNKNOWN)
        if self.network.training and self.editing.game == "edit":
            texts[(torch.rand(texts.shape).numpy() < _HIDDEN) & (texts > 0)] = UNKNOWN
        texts[np.arange(len(texts)), lengths] = END
        return self.tensor(texts, torch.long), self.tensor(lengths + 1, torch.long)


def _stacked(parts: Sequence[Array]) -> Array:
    """Tables one below the other, the narrower ones padded with zeros."""
    width = max(part.shape[1] for part in parts)
    return np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])


class _Cases(NamedTuple):
    """N states, and their M candidates in the same order."""

    texts: Ints  # [N, T]
    lengths: Ints  # [N]
    counts: Ints  # [N] of candidates
    actions: Ints  # [M, S]
    regrets: Floats  # [M]
    masks: list[Bools]  # [M, V] for each slot

    @staticmethod
    def join(parts: Sequence["_Cases"]) -> "_Cases":
        texts, *plain, masks = zip(*parts, strict=True)
        lengths, counts, actions, regrets = map(np.concatenate, plain)
        return _Cases(
            _stacked(texts), lengths, counts, actions, regrets, list(map(_stacked, zip(*masks, strict=True)))
        )

    def cut(self, rows: Ints, size: int) -> list["_Cases"]:
        """These states in groups of about that size, and of like length."""
        rows = rows[np.argsort(self.lengths[rows] // _LIKE_LENGTH, kind="stable")]
        starts, groups = starts_of(self.counts), []
        for group in np.array_split(rows, max(round(len(rows) / size), 1)):
            counts = self.counts[group]
            own = np.repeat(starts[group] - starts_of(counts)[:-1], counts) + np.arange(counts.sum())
            actions, regrets, masks = self.actions[own], self.regrets[own], [mask[own] for mask in self.masks]
            groups.append(_Cases(self.texts[group], self.lengths[group], counts, actions, regrets, masks))
        return groups


class GamePolicy(Editor):
    network: SlotNetwork
    options: Any = EncodedGameOptions()

    def bind(self, space: Game) -> Scorer:
        return _Scorer(self, space)

    def prepare(self, space: Any, lesson: Lesson) -> _Cases | None:
        # A lone candidate is no tie: it is a label, and all other actions are its rivals.
        kept = ~lesson.ties | (np.isfinite(lesson.regrets).sum(axis=1) == 1)
        if not kept.any():
            return None
        lesson = Lesson(lesson.states[kept], lesson.actions[kept], lesson.regrets[kept])
        present = np.isfinite(lesson.regrets)
        states, actions = lesson.states[present.nonzero()[0]], lesson.actions[present]
        masks = [space.mask(states, actions[:, :slot]) for slot in range(len(space.slots))]
        texts, lengths = space.text(lesson.states)
        return _Cases(texts, lengths, present.sum(axis=1), actions, lesson.regrets[present], masks)

    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> list[_Cases]:
        if not (parts := [cases for cases in prepared if cases is not None]):
            return []
        cases = _Cases.join(parts)
        rows = rng.permutation(len(cases.lengths))
        if hard := round(self.options.focus * len(rows)):
            rows[:hard] = rng.choice(len(rows), hard, p=self._hardness(cases))
            rng.shuffle(rows)
        groups = cases.cut(rows, self.options.minibatch)
        return [groups[at] for at in rng.permutation(len(groups))]

    @torch.no_grad()
    def _hardness(self, cases: _Cases) -> Floats:
        """Shares [N], by the probability that the policy gives to other than the cheapest actions."""
        order = np.argsort(cases.lengths, kind="stable")
        surprises = torch.cat([self._values(part, Objective()) for part in cases.cut(order, _SCORED_AT_ONCE)])
        missing = np.empty(len(order))
        missing[order] = (-(-surprises).expm1()).nan_to_num().clamp(min=_LEAST_HARD).cpu().numpy()
        return np.asarray(missing / missing.sum())

    def objective(self, minibatch: _Cases, objective: Objective) -> Tensor:
        return self._values(minibatch, objective).mean()

    def _values(self, cases: _Cases, objective: Objective) -> Tensor:
        """The objective [N] of each state. An action scores the sum of its slots' log-probabilities."""
        texts, lengths, counts, actions, regrets, masks = cases
        row = np.repeat(np.arange(len(counts)), counts)
        column = np.arange(len(row)) - starts_of(counts)[row]
        table = np.full((len(counts), counts.max()), np.inf, np.float32)
        table[row, column] = regrets
        # Likelihood reads the scores of the cheapest alone.
        used = regrets == 0 if objective.objective == "likelihood" else np.ones(len(row), bool)
        rows, taken = self.tensor(row[used]), self.tensor(actions[used], torch.long)
        memory = self.network.encode(*self.tokens(texts, lengths))
        slots = self.network.read(memory if len(rows) == len(counts) else select(memory, rows), taken)
        log_p = torch.zeros(len(rows), device=self.device)
        for slot, (passes, mask) in enumerate(zip(slots, masks, strict=True)):
            for logits in passes:
                values = self.masked(logits, mask[used]).log_softmax(dim=1)
                log_p = log_p + values.gather(1, taken[:, slot, None])[:, 0] / len(passes)
        scores = log_p.new_zeros(table.shape).index_put((rows, self.tensor(column[used])), log_p)
        return objective_values(objective, scores, self.tensor(table), normalised=True)

    def masked(self, logits: Tensor, mask: Bools) -> Tensor:
        """Logits with -inf for what is illegal. Either may have columns for positions that no text has."""
        width = min(logits.shape[1], mask.shape[1])
        return logits[:, :width].masked_fill(self.tensor(~mask[:, :width]), -torch.inf)


class _Scorer(Scorer):
    def __init__(self, policy: GamePolicy, game: Game) -> None:
        self.policy, self.network, self.game = policy, policy.network, game

    def _encoded(self, states: States) -> Iterator[tuple[Ints, Memory]]:
        """The rows of groups of states of like length, each with its memory."""
        texts, lengths = self.game.text(states)
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            rows, order = np.split(order, [1 + _AT_ONCE // (lengths[order[0]] + 1)])
            yield rows, self.network.encode(*self.policy.tokens(texts[rows], lengths[rows]))

    def _log_p(self, states: States, earlier: Tensor, logits: Tensor) -> Tensor:
        mask = self.game.mask(states, earlier.cpu().numpy())
        return self.policy.masked(logits, mask).log_softmax(dim=1)

    def _greedy(self, states: States, memory: Memory) -> Tensor:
        def choose(rows: Tensor, earlier: Tensor, logits: Tensor) -> Tensor:
            mask = self.game.mask(states[rows.cpu().numpy()], earlier.cpu().numpy())
            return self.policy.masked(logits, mask).argmax(dim=1)

        return self.network.decode(memory, choose)

    def _probability(self, states: States, memory: Memory, actions: Tensor) -> Tensor:
        slots = map(self.network.verdict, self.network.read(memory, actions))
        log_p = [
            self._log_p(states, actions[:, :slot], logits).gather(1, actions[:, slot, None])
            for slot, logits in enumerate(slots)
        ]
        return torch.cat(log_p, dim=1).sum(dim=1).exp()

    @torch.inference_mode()
    def act(self, states: States) -> Ints:
        threshold = self.policy.editing.options.threshold
        actions = np.empty((len(states), len(self.game.slots)), np.int32)
        for rows, memory in self._encoded(states):
            chosen = self._greedy(states[rows], memory)
            if threshold:
                chosen[self._probability(states[rows], memory, chosen) < threshold] = 0
            actions[rows] = chosen.cpu().numpy()
        return actions

    @torch.inference_mode()
    def confidence(self, states: States, actions: Ints) -> Floats:
        confidence = np.empty(len(states))
        for rows, memory in self._encoded(states):
            taken = self.policy.tensor(actions[rows], torch.long)
            confidence[rows] = self._probability(states[rows], memory, taken).cpu().numpy()
        return confidence

    @torch.inference_mode()
    def top(self, states: States, k: int) -> Ints:
        """By a beam of k over the slots."""
        top = np.full((len(states), k, len(self.game.slots)), -1, np.int32)
        for rows, memory in self._encoded(states):
            beams = torch.zeros(len(rows), 1, top.shape[2], dtype=torch.long, device=self.policy.device)
            scores = torch.zeros(len(rows), 1, device=self.policy.device)
            for slot in range(top.shape[2]):
                row, beam = scores.isfinite().nonzero(as_tuple=True)
                actions = beams[row, beam]
                logits = self.network.verdict(self.network.read(select(memory, row), actions)[slot])
                log_p = self._log_p(states[rows[row.cpu().numpy()]], actions[:, :slot], logits)
                wider = log_p.new_full((*scores.shape, log_p.shape[1]), -torch.inf)
                wider[row, beam] = scores[row, beam, None] + log_p
                scores, best = wider.flatten(1).topk(min(k, wider[0].numel()), dim=1)
                beams = beams.take_along_dim(best[:, :, None] // log_p.shape[1], dim=1)
                beams[:, :, slot] = best % log_p.shape[1]
            top[rows, : beams.shape[1]] = beams.masked_fill(scores.isinf()[:, :, None], -1).cpu().numpy()
        return top
