from orchestrator import Case


def only_tile_4(n):
    yield Case(returns=n + 4)
