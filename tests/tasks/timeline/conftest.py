import numpy as np
import pytest

import l2s
from l2s.tasks.timeline import Timeline
from l2s.tasks.timeline.generate import generate_event
from l2s.tasks.timeline.jsonl import as_example


def _records(seed, count):
    rng = np.random.default_rng(seed)
    return [generate_event(f"e{seed}-{number}", rng, sentences=130) for number in range(count)]


@pytest.fixture(scope="package")
def records():
    """Events in their JSON form that nothing here was trained on."""
    return _records(2, 3)


@pytest.fixture(scope="package")
def unseen(records):
    return [as_example(record, labelled=True) for record in records]


@pytest.fixture(scope="package")
def training():
    return [as_example(record, labelled=True) for record in _records(0, 6)]


@pytest.fixture(scope="package")
def task(training):
    return Timeline()._having(fitted=Timeline().fit(training))


@pytest.fixture(scope="package")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("timeline") / "run"
    return l2s.train(
        task="timeline", train=_records(0, 6), dev=_records(1, 2), epochs=2, settings={"samples": 4}, out=out
    )


@pytest.fixture
def trec_folder(tmp_path):
    """Two invented topics in the track's formats, with its quirks."""
    files = {
        "topics.xml": """<?xml version="1.0" encoding="UTF-8" ?>
<events>
<event><id>1</id><start>1000</start><query>Belnu café fire</query><type>fire</type></event>
<event><id>2</id><start>5000</start><query>Torsa storm</query><type>storm</type></event>
<event><id>3</id><start>9000</start><query>a topic with no updates</query><type>storm</type></event>
</events>
""",
        "updates.tsv": """query_id\tupdate_id\tdoc_id\tsentence_id\tupdate_len\tduplicate_id\tupdate_text
TS13.1\t3000-b-10\t3000-b\t10\t0\t2000-a-0\tFire guts the café
TS13.1\t3000-b-9\t3000-b\t9\t0\tNULL\t"An open quote is text
TS13.1\t2000-a-0\t2000-a\t0\t0\tNULL\tA fire gutted the Belnu café today\x20
TS13.1\t2000-a-0\t2000-a\t0\t0\tNULL\tA fire gutted the Belnu café today\x20
TS13.1\t4000-c-1\t4000-c\t1\t0\t1-gone-1\t
TS13.2\t6000-d-0\t6000-d\t0\t0\tNULL\tThe storm flooded the Torsa harbour , officials said .
""",
        "nuggets.tsv": """query_id\tnugget_id\ttimestamp\timportance\tnugget_len\tnugget_text
TS13.1\tN.a\t2000\t3\t0\tthe café burned
TS13.1\tN.b\t2500\t2\t0\tnobody was hurt in it
TS13.1\tN.c\t2500\t-1\t0\tstruck out
TS13.TEST1\tN.t\t1\t1\t0\ta trial
2\tN.d\t6000\t1\t0\tharbour flooded
""",
        "matches.tsv": """query_id    update_id   nugget_id\tmatch_start\tmatch_end\tauto_p
TS13.1\t2000-a-0\tN.a\t2\t13\t0
TS13.1\t2000-a-0\tN.c\t0\t5\t0
TS13.1\t3000-b-9\tN.unknown\t0\t5\t0
TS13.1\t7-absent-1\tN.b\t0\t5\t0
TS13.2\t6000-d-0\tN.d\t0\t999\t0
""",
    }
    folder = tmp_path / "my topics" / "2013"
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return folder
