"""`l2s new` and `l2s check`."""


def new() -> None:
    raise NotImplementedError


def check() -> None:
    raise NotImplementedError
