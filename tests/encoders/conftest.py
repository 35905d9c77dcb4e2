import pytest

pytest.importorskip("transformers")

from tests.encoders.tiny import KINDS, tiny_model


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with a tiny model for each kind of tokenizer."""
    return {kind: tiny_model(kind, tmp_path_factory.mktemp(kind)) for kind in KINDS}
