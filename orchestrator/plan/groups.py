"""Which variants share a compile step."""

from ..base.files import digest_of


def stable_groups(keys: list[str], most: int) -> dict[str, list[str]]:
    """Halve a set by the bits of its keys' hashes until each part is small enough. Returns parts by name.

    A key's group depends on no order and on few other keys: adding one changes its group alone, or splits it.
    """
    hashes = {key: int(digest_of(key), 16) for key in keys}
    groups: dict[str, list[str]] = {}
    pending = [("", keys)]
    while pending:
        bits, members = pending.pop()
        if len(members) > most:
            pending += [(bits + bit, [k for k in members if hashes[k] >> len(bits) & 1 == int(bit)]) for bit in "10"]
        elif members:
            groups[bits] = members
    return groups
