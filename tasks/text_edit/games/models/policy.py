"""A slot network as a policy of the games: its choices under masks, and its objective."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, cast

import numpy as np
import torch
from annotated_types import Ge, MultipleOf
from torch import Tensor

from l2s.core.arrays import Bools, Floats, Ints, starts_of
from l2s.core.options import Count, Share, Size
from l2s.core.scorer import Scorer, draw
from l2s.core.space import States
from l2s.core.task import Task
from l2s.encoders.base import Encoder
from l2s.objectives import Likelihood
from l2s.objectives.base import Objective
from l2s.policies.adam import NetworkOptions
from l2s.policies.minibatches import Cases
from l2s.policies.network import NetworkPolicy
from l2s.search.batch import CostSensitiveBatch
from l2s.tasks.text_edit.games.game import Game, Slot
from l2s.tasks.text_edit.games.models.layers import Memory, SlotNetwork, select
from l2s.tasks.text_edit.games.numbers import integers, value_features
from l2s.tasks.text_edit.games.task import EditGame, VocabularyTask
from l2s.tasks.text_edit.games.vocabulary import END, UNKNOWN

_AT_ONCE = 8192  # tokens in one call of the network, outside of training
_SCORED_AT_ONCE = 400  # states
_LEAST_HARD = 1e-3  # so that the last few errors of an update do not take all the weight
_LIKE_LENGTH = 16  # texts are sorted this coarsely, since a finer order would sort the actions as well
_WORD_DROPOUT = 0.02  # the fraction of real text's tokens that training shows as unknown


@dataclass(frozen=True)
class EditorOptions(NetworkOptions):
    minibatch: Size = 100  # the states in one step of the optimiser


@dataclass(frozen=True)
class GameOptions(EditorOptions):
    hard_fraction: Share = 0.0  # this fraction of an update's states is resampled by their difficulty


@dataclass(frozen=True)
class EncoderOptions(EditorOptions):
    width: Annotated[int, Ge(2), MultipleOf(2)] = 64  # the size of the encoder's output
    layers: Size = 1  # the encoder's layers
    dropout: Share = 0.0  # the dropout rate
    numbers: bool = False  # whether integers are also embedded by their value
    frequencies: Count = 3  # how many sinusoids of the value that embedding has
    log_frequencies: Count = 3  # how many sinusoids of the logarithm it has


@dataclass(frozen=True)
class EncodedGameOptions(EncoderOptions, GameOptions):
    pass


class Editor(NetworkPolicy):
    """A network that reads the tokens of the text-editing task."""

    options: Any = EncoderOptions()
    takes_encoder = True

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        """The largest integer and the longest input, which shape the network and so never change."""
        largest = max(map(float, integers(task.fitted["tokens"])), default=0.0)
        return earlier or {"largest": largest, "longest": max(len(text.ids) for text in inputs)}

    @classmethod
    def unused(cls, options: Any) -> dict[str, str]:
        if isinstance(options, EncoderOptions) and not options.numbers:
            return dict.fromkeys(
                ("frequencies", "log_frequencies"), "integers are embedded by value only with numbers=true"
            )
        return {}

    @property
    def editing(self) -> VocabularyTask:
        return cast(VocabularyTask, self.task)

    def values(self) -> Floats | None:
        if not self.options.numbers:
            return None
        scale, options = max(self.fitted["largest"], 10), self.options
        return value_features(
            self.editing.vocabulary.tokens, scale, options.frequencies, options.log_frequencies
        )

    def tokens(self, texts: Ints, lengths: Ints) -> tuple[Tensor, Tensor]:
        """Padded texts, with a column to spare, as `SlotNetwork.encode` takes them."""
        texts = texts[:, : lengths.max() + 1]
        texts = np.where(texts < self.editing.vocabulary.size, texts, UNKNOWN)
        if self.network.training and self.editing.options.game == "edit":
            texts[(torch.rand(texts.shape).numpy() < _WORD_DROPOUT) & (texts > 0)] = UNKNOWN
        texts[np.arange(len(texts)), lengths] = END
        return self.tensor(texts, torch.long), self.tensor(lengths + 1, torch.long)


class GamePolicy(Editor):
    network: SlotNetwork
    options: Any = EncodedGameOptions()
    space_type = Game

    @classmethod
    def defaults(cls, examples: int, encoder: Encoder | None, device: str) -> Mapping[str, Any]:
        """Each step of a roll-in waits for a GPU, so there it takes more examples along."""
        wide = {"batch": 1024, "chunk": 1024} if device != "cpu" and examples >= 4096 else {}
        return super().defaults(examples, encoder, device) or wide

    @property
    def layout(self) -> Sequence[Slot]:
        return cast(EditGame, self.editing).layout

    def bind(self, space: Game) -> Scorer:
        return _Scorer(self, space)

    def prepare(self, space: Any, batch: CostSensitiveBatch) -> Cases | None:
        # A lone candidate is no tie: it is a label, and all other actions are its rivals.
        kept = ~batch.ties | (np.isfinite(batch.regrets).sum(axis=1) == 1)
        if not kept.any():
            return None
        batch = CostSensitiveBatch(batch.states[kept], batch.actions[kept], batch.regrets[kept])
        present = np.isfinite(batch.regrets)
        states, actions = batch.states[present.nonzero()[0]], batch.actions[present]
        masks = [space.mask(states, actions[:, :slot]) for slot in range(len(space.slots))]
        texts, lengths = space.text(batch.states)
        per_row = actions, batch.regrets[present], *masks
        return Cases(present.sum(axis=1), (texts, lengths), per_row, lengths // _LIKE_LENGTH)

    def shuffled(self, cases: Cases, rng: np.random.Generator) -> Ints:
        order = rng.permutation(len(cases))
        if hard := round(self.options.hard_fraction * len(order)):
            order[:hard] = rng.choice(len(order), hard, p=self._hardness(cases))
            rng.shuffle(order)
        return order

    @torch.no_grad()
    def _hardness(self, cases: Cases) -> Floats:
        """Sampling weights [N]: the probability that the policy gives to other than the cheapest actions."""
        order = np.argsort(cases.per_case[1], kind="stable")
        losses = torch.cat([self._values(part, Likelihood()) for part in cases.cut(order, _SCORED_AT_ONCE)])
        missing = np.empty(len(order))
        missing[order] = (-(-losses).expm1()).nan_to_num().clamp(min=_LEAST_HARD).cpu().numpy()
        return np.asarray(missing / missing.sum())

    def objective(self, minibatch: Cases, objective: Objective) -> Tensor:
        return self._values(minibatch, objective).mean()

    def _values(self, cases: Cases, objective: Objective) -> Tensor:
        """The objective [N] of each state. An action scores the sum of its slots' log-probabilities."""
        counts, (texts, lengths), (actions, regrets, *masks) = cases.counts, cases.per_case, cases.per_row
        row = np.repeat(np.arange(len(counts)), counts)
        column = np.arange(len(row)) - starts_of(counts)[row]
        table = cases.table(regrets)
        used = (regrets == 0) | objective.needs_rivals
        rows, taken = self.tensor(row[used]), self.tensor(actions[used], torch.long)
        memory = self.network.encode(*self.tokens(texts, lengths))
        slots = self.network.read(memory if len(rows) == len(counts) else select(memory, rows), taken)
        log_p = torch.zeros(len(rows), device=self.device)
        for slot, (passes, mask) in enumerate(zip(slots, masks, strict=True)):
            for logits in passes:
                values = self.masked(logits, mask[used]).log_softmax(dim=1)
                log_p = log_p + values.gather(1, taken[:, slot, None])[:, 0] / len(passes)
        scores = log_p.new_zeros(table.shape).index_put((rows, self.tensor(column[used])), log_p)
        return objective(scores, self.tensor(table), normalised=True)

    def masked(self, logits: Tensor, mask: Bools) -> Tensor:
        """Logits with -inf for what is illegal. Either may have columns for positions that no text has."""
        width = min(logits.shape[1], mask.shape[1])
        return logits[:, :width].masked_fill(self.tensor(~mask[:, :width]), -torch.inf)


class _Scorer(Scorer):
    def __init__(self, policy: GamePolicy, game: Game) -> None:
        self.policy, self.network, self.game = policy, policy.network, game

    def _encoded(self, states: States) -> Iterator[tuple[Ints, Memory]]:
        """The rows of groups of states of similar length, each with its memory."""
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

    def _log_prob(self, states: States, memory: Memory, actions: Tensor) -> Tensor:
        slots = map(self.network.final_logits, self.network.read(memory, actions))
        log_p = [
            self._log_p(states, actions[:, :slot], logits).gather(1, actions[:, slot, None])
            for slot, logits in enumerate(slots)
        ]
        return torch.cat(log_p, dim=1).sum(dim=1)

    @torch.inference_mode()
    def act(self, states: States) -> Ints:
        if self.game.threshold:
            return self.top(states, 1)[0][:, 0]
        actions = np.empty((len(states), len(self.game.slots)), np.int32)
        for rows, memory in self._encoded(states):
            actions[rows] = self._greedy(states[rows], memory).cpu().numpy()
        return actions

    @torch.inference_mode()
    def log_prob(self, states: States, actions: Ints) -> Floats:
        log_p = np.empty(len(states))
        for rows, memory in self._encoded(states):
            taken = self.policy.tensor(actions[rows], torch.long)
            log_p[rows] = self._log_prob(states[rows], memory, taken).cpu().numpy()
        return log_p

    def top(self, states: States, k: int) -> tuple[Ints, Floats]:
        """By a beam of k over the slots."""
        return self._by_slots(
            states, k, lambda scores, *_: scores.topk(min(k, scores.shape[1]), dim=1).indices
        )

    def sample(self, states: States, uniform: Floats, temperature: float) -> tuple[Ints, Floats]:
        def drawn(scores: Tensor, rows: Ints, slot: int) -> Tensor:
            return self.policy.tensor(draw(scores.cpu().numpy(), uniform[rows, slot], temperature)[:, None])

        actions, log_p = self._by_slots(states, 1, drawn)
        return actions[:, 0], log_p[:, 0]

    @torch.inference_mode()
    def _by_slots(
        self, states: States, k: int, keep: Callable[[Tensor, Ints, int], Tensor]
    ) -> tuple[Ints, Floats]:
        """Up to k actions, built slot by slot. `keep(scores, rows, slot)` picks among the longer prefixes."""
        slots = len(self.game.slots)
        top, top_log_p = np.full((len(states), k, slots), -1, np.int32), np.full((len(states), k), -np.inf)
        done_log_p = np.empty(len(states))
        for rows, memory in self._encoded(states):
            beams = torch.zeros(len(rows), 1, slots, dtype=torch.long, device=self.policy.device)
            scores = torch.zeros(len(rows), 1, device=self.policy.device)
            for slot in range(slots):
                row, beam = scores.isfinite().nonzero(as_tuple=True)
                actions = beams[row, beam]
                logits = self.network.slot_logits(memory, row, actions, slot)
                log_p = self._log_p(states[rows[row.cpu().numpy()]], actions[:, :slot], logits)
                if not slot:
                    done_log_p[rows] = log_p[:, 0].cpu().numpy()
                wider = log_p.new_full((*scores.shape, log_p.shape[1]), -torch.inf)
                wider[row, beam] = scores[row, beam, None] + log_p
                scores = wider.flatten(1).gather(1, best := keep(wider.flatten(1), rows, slot))
                beams = beams.take_along_dim(best[:, :, None] // log_p.shape[1], dim=1)
                beams[:, :, slot] = best % log_p.shape[1]
            top[rows, : beams.shape[1]] = beams.masked_fill(scores.isinf()[:, :, None], -1).cpu().numpy()
            top_log_p[rows, : beams.shape[1]] = scores.cpu().numpy()
        if threshold := self.game.threshold:  # done takes the place of the edits below it
            done = (np.exp(top_log_p) < threshold) | (top[:, :, 0] == 0)
            repeated = done & (done.cumsum(axis=1) > 1)
            top[done], top_log_p = 0, np.where(done, done_log_p[:, None], top_log_p)
            top[repeated], top_log_p[repeated] = -1, -np.inf
        return top, top_log_p
