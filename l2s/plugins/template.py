"""The file that `l2s new` writes."""

import keyword
import re
import site
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from l2s.core.errors import UserError

_TEMPLATE = '''\
"""A task for l2s. Change it into your own, and run `l2s check` on this file as you go."""

import l2s

NAMES = ["anna", "ben", "carla", "lisbon", "oslo", "rome"]
OTHERS = ["and", "from", "left", "met", "saw", "to", "today", "we"]


class CLASS(l2s.SimpleTask):
    """Restore capitals to lower-cased words. A state is the tuple of the actions so far."""

    def start(self, words):
        return ()

    def actions(self, words, state):
        """The legal actions: strings, integers or tuples of them. With none, the episode is over."""
        return ("keep", "capitalise") if len(state) < len(words) else ()

    def step(self, words, state, action):
        """A new state. The old one must stay as it is."""
        return (*state, action)

    def features(self, words, state):
        """What the policy sees: strings, or a mapping from names to numbers."""
        return [f"word={words[len(state)]}", f"previous={state[-1:]}"]

    def output(self, words, state):
        pairs = zip(words, state, strict=True)
        return [word.capitalize() if action == "capitalise" else word for word, action in pairs]

    def reference(self, words, target, state):
        """The teacher's best actions. Only it and the loss see the target."""
        return {"capitalise" if target[len(state)].istitle() else "keep"}

    def loss(self, words, output, target):
        return sum(ours != true for ours, true in zip(output, target, strict=True))

    def generate(self, split, rng):
        """Pairs of an input and a target, for runs without data. Files hold them as JSON lines."""
        examples = []
        for _ in range(300 if split == "train" else 50):
            words = rng.choice(NAMES + OTHERS, size=rng.integers(3, 8)).tolist()
            rest = [word.capitalize() if word in NAMES else word for word in words[1:]]
            examples.append((words, [words[0].capitalize(), *rest]))
        return examples
'''


def write_template(name: str) -> Path:
    """Write a small working task to NAME.py, which must not exist."""
    path = Path(name if name.lower().endswith(".py") else f"{name}.py")
    kind = "".join(part[:1].upper() + part[1:] for part in re.split(r"[\W_]+", path.stem))
    if not kind.isidentifier() or keyword.iskeyword(kind) or kind in ("NAMES", "OTHERS"):
        raise UserError(f"No class can be named after {path.stem!r}. Choose a name such as my_task.")
    installed = PathFinder.find_spec(path.stem, site.getsitepackages())
    if installed or path.stem in {"l2s", *sys.stdlib_module_names}:
        raise UserError(f"{path.name} would hide the module {path.stem} from Python. Choose another name.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_TEMPLATE.replace("CLASS", kind))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    return path
