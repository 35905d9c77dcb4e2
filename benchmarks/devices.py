"""Training on a device, beside one core and a plain `transformers` loop. It writes results/devices.csv.

python -m benchmarks.devices DATA [PART]... [--device cuda]

tagger  words a second when fine-tuning an encoder on EWT, by l2s and by the plain loop, with equal batches
parser  words a second for the BiLSTM parser, on the device and on one core
paper   the paper's dual decoder at its true size on the three games, with and without TA
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch
import transformers

import l2s
from l2s.encoders.transformer import has_bfloat16
from l2s.formats.examples import load_folder
from l2s.formats.reading import Reading
from l2s.tasks.parsing import Parsing
from l2s.tasks.tagging import Tagging
from l2s.training.trainer import Trainer

RESULTS = Path(__file__).parent / "results" / "devices.csv"
MODEL, BATCH = "distilbert-base-uncased", 32
PAPER = {"width": 512, "layers": 4, "dropout": 0.5, "lr": 1e-3, "weight_decay": 0, "minibatch": 256}

Rows = Iterator[tuple[str, str, float]]  # the system, the measure and its value


def timed(device: str, work: Callable[[], object]) -> float:
    """Wall time on a GPU, and CPU time on the one core, which other processes do not use up."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    started = clock()
    work()
    if device != "cpu":
        torch.cuda.synchronize()
    return clock() - started


def training_seconds(device: str, **flags: Any) -> float:
    """The time of the training loop, without reading the data or loading the model."""
    seconds, run = [], Trainer.run
    with (
        tempfile.TemporaryDirectory() as out,
        patch.object(Trainer, "run", lambda self: seconds.append(timed(device, lambda: run(self)))),
    ):
        l2s.train(**flags, device=device, out=out, quiet=True)
    return sum(seconds)


def plain_loop(examples: Sequence[Any], device: str) -> float:
    """Token classification as usual: shuffled batches, padded to their longest row, and all weights learn."""
    tags = {tag: at for at, tag in enumerate(sorted({tag for _, target in examples for tag in target}))}
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForTokenClassification.from_pretrained(MODEL, num_labels=len(tags))
    optimiser = torch.optim.AdamW(model.to(device).train().parameters(), 6e-5, fused=True)
    place, batches = torch.device(device), []
    for rows in torch.randperm(len(examples), generator=torch.Generator().manual_seed(0)).split(BATCH):
        sentences, targets = zip(*(examples[row] for row in rows), strict=True)
        batch = tokenizer(
            [list(sentence.words) for sentence in sentences],
            is_split_into_words=True,
            padding=True,
            truncation=True,
            return_tensors="pt",
        )
        labels = [
            [-100 if word is None else tags[target[word]] for word in batch.word_ids(row)]
            for row, target in enumerate(targets)
        ]
        batches.append({**batch, "labels": torch.tensor(labels)})

    def epoch() -> None:
        for batch in batches:
            with torch.autocast(place.type, torch.bfloat16, enabled=has_bfloat16(place)):
                loss = model(**{name: value.to(place) for name, value in batch.items()}).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
            optimiser.zero_grad()

    return timed(device, epoch)


def tagger(data: Path, options: argparse.Namespace) -> Rows:
    examples = load_folder(Tagging(), data / "ud-ewt", Reading())["train"]
    examples = examples[:: 40 if options.device == "cpu" else 1]
    words, settings = sum(len(tags) for _, tags in examples), {"batch": BATCH, "chunk": BATCH}
    if options.device != "cpu":
        plain_loop(examples[: 4 * BATCH], options.device)  # starts the device
    flags = {"task": "tagging", "encoder": MODEL, "train": examples, "epochs": 1, "settings": settings}
    yield "l2s", "words_per_s", words / training_seconds(options.device, **flags)
    yield "plain loop", "words_per_s", words / plain_loop(examples, options.device)


def parser(data: Path, options: argparse.Namespace) -> Rows:
    examples = load_folder(Parsing(), data / "ud-ewt", Reading())["train"]
    words = sum(len(sentence.words) for sentence, _ in examples)
    for device in dict.fromkeys([options.device, "cpu"]):
        flags = {"task": "parsing", "policy": "neural", "algo": "dagger", "epochs": 1}
        training_seconds(device, **flags, train=examples[:300])  # compiles the kernels
        yield f"l2s on {device}", "words_per_s", words / training_seconds(device, **flags, train=examples)


def paper(data: Path, options: argparse.Namespace) -> Rows:
    for game in options.games:
        for algo in options.algos:
            flags = {"algo": algo, "policy": "dual", "minutes": options.minutes, "device": options.device}
            settings = {**PAPER, "game": game, "batch": 1024, "chunk": 1024}
            with tempfile.TemporaryDirectory() as out:
                folder = data / "arithmetic" / game
                run = l2s.train("text_edit", data=folder, out=out, settings=settings, **flags)
                yield f"{game}, {algo}, {options.minutes:g} minutes", "eq_acc", run.test["eq_acc"]


def main() -> None:
    parts = {part.__name__: part for part in (tagger, parser, paper)}
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("data", type=Path, help="the folder that holds the data sets")
    arguments.add_argument("parts", nargs="*", default=list(parts))
    arguments.add_argument("--device", default="cuda")
    arguments.add_argument("--minutes", type=float, default=3, help="for each run of the paper's model")
    arguments.add_argument("--games", nargs="+", default=["aes", "aor", "aec"], help="of the paper's model")
    arguments.add_argument("--algos", nargs="+", default=["ta", "tg"], help="likewise")
    options = arguments.parse_args()
    torch.set_num_threads(1)
    for part in options.parts:
        for row in parts[part](options.data, options):
            key = ["part", "device", "system", "measure"]
            table = pd.DataFrame([(part, options.device, *row)], columns=[*key, "value"])
            table = pd.concat([pd.read_csv(RESULTS), table]) if RESULTS.exists() else table
            table.drop_duplicates(key, keep="last").round(2).to_csv(RESULTS, index=False)
            print(part, *row, flush=True)


if __name__ == "__main__":
    main()
