"""Checks a Yjs update and integrates its items. Yjs alone accepts updates on which replicas diverge."""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

from troperoom_protocol.frames import MalformedMessageError
from troperoom_relay.crdt.runs import NO_KEY, UTF16
from troperoom_relay.crdt.sequence import TombstoneSequence
from troperoom_relay.crdt.updates import Id, IdRange, Item, Update, read_update

# A client id stays in every state vector for good. A page load makes one.
_MAX_CLIENTS = 256
MAX_CHANGES = 1_000_000
"""The number of items and deleted ranges in one update from a socket."""


class MissingPredecessorError(MalformedMessageError):
    """The update builds on one that the relay does not have."""


def check_content(items: list[Item], sender: str, client_owners: Mapping[int, str]) -> None:
    """Raise unless `items` are LF text under client ids that `client_owners` allows to `sender`."""
    for client, _, _, _, _, text in items:
        if client_owners.get(client, sender) != sender:
            raise MalformedMessageError("it writes under another participant's client id")
        if text and "\r" in text:
            raise MalformedMessageError("lines must end in LF alone")
        if text and "\0" in text:
            raise MalformedMessageError("a NUL would make the file binary")
    if len(items) > _MAX_CLIENTS and len({item.client for item in items}) > _MAX_CLIENTS:
        raise MalformedMessageError(f"it writes under more than {_MAX_CLIENTS} client ids")


def check_deletions(deleted: list[IdRange], sequence: TombstoneSequence, *, is_trusted: bool) -> None:
    """Call it after the update's items have been inserted into `sequence`."""
    for client, clock, length in deleted:
        if not length or clock + length > sequence.clocks.get(client, 0):
            raise MissingPredecessorError("it deletes text that does not exist")
        if not is_trusted:
            _check_boundary(sequence, sequence.client_bases[client] + clock)
            _check_boundary(sequence, sequence.client_bases[client] + clock + length)
    if not is_trusted:
        _check_disjoint(deleted)


def check_origins(sequence: TombstoneSequence, origin: int, right_origin: int) -> None:
    """Raise unless the two units could have been adjacent on some replica.

    With any other pair, the text would depend on the order in which updates arrive.
    """
    before = after = NO_KEY
    if origin != NO_KEY:
        _check_boundary(sequence, origin + 1)
        after = sequence.get_origins(origin)[1]
        if after == right_origin:
            return _check_boundary(sequence, right_origin)
    if right_origin != NO_KEY:
        _check_boundary(sequence, right_origin)
        before = sequence.get_origins(right_origin)[0]
    if before == origin:
        return None
    # Between units that were inserted concurrently, only the document's order can tell.
    order = [sequence.runs.get_order(key) for key in (before, origin, right_origin, after) if key != NO_KEY]
    if NO_KEY in (origin, right_origin) or not all(left < right for left, right in pairwise(order)):
        raise MalformedMessageError("it is placed between texts that never stood side by side")
    return None


def remove_known_items(update: Update, clocks: Mapping[int, int]) -> Update:
    """Return `update` without the ids below `clocks`, so that a known id cannot be given other text.

    It returns the same object if there is none.
    """
    for item in update.items:
        if item.clock < clocks.get(item.client, 0):
            break
    else:
        return update
    items = []
    for item in update.items:
        known = clocks.get(item.client, 0) - item.clock
        if known <= 0:
            items.append(item)
        elif known < item.length:
            try:
                text = item.text and item.text.encode(UTF16)[2 * known :].decode(UTF16)
            except UnicodeDecodeError:
                raise MalformedMessageError("it cuts a character in two") from None
            clock = item.clock + known
            origin = (item.client, clock - 1)
            items.append(Item(item.client, clock, item.length - known, origin, item.right_origin, text))
    return Update(items, update.deleted)


def has_new_changes(sequence: TombstoneSequence, data: bytes) -> bool:
    """Return whether the update `data` inserts or deletes anything that `sequence` does not have."""
    items, deleted = read_update(data, MAX_CHANGES)
    _check_disjoint(deleted)
    ids = chain((item[:3] for item in items), deleted)
    if any(clock + length > sequence.clocks.get(client, 0) for client, clock, length in ids):
        return True
    ranges = ((sequence.get_key((client, clock)), length) for client, clock, length in deleted if length)
    return any(any(sequence.find_undeleted(*keys)) for keys in ranges)


def join_keystrokes(items: list[Item]) -> list[Item]:
    """Return `items` with each run of successive keystrokes as one item."""
    groups: list[list[Item]] = []
    for item in items:
        previous = groups[-1][-1] if groups else None
        if (
            previous
            and item.origin == (previous.client, item.clock - 1)
            and (item.client, item.clock) == (previous.client, previous.clock + previous.length)
            and (item.right_origin, item.text is None) == (previous.right_origin, previous.text is None)
        ):
            groups[-1].append(item)
        else:
            groups.append([item])
    return [
        group[0]._replace(
            length=sum([item.length for item in group]),
            text="".join([item.text or "" for item in group]) or None,
        )
        for group in groups
    ]


def sort_by_dependency(items: list[Item], clocks: Mapping[int, int]) -> Iterator[Item]:
    """Yield each item after its origins. The caller advances `clocks` past each item before the next."""
    if len(items) == 1 and _find_missing_client(items[0], clocks) is None:
        yield items[0]
        return
    queues: dict[int, list[Item]] = {}
    for item in reversed(items):
        queues.setdefault(item.client, []).append(item)
    for first_client, queue in queues.items():
        while queue:
            waiting = {first_client: None}
            while waiting:
                client = next(reversed(waiting))
                missing_client = _find_missing_client(queues[client][-1], clocks)
                if missing_client is None:
                    yield queues[client].pop()
                    waiting.popitem()
                elif missing_client in waiting or not queues.get(missing_client):
                    raise MissingPredecessorError("it is placed beside text that does not exist")
                else:
                    waiting[missing_client] = None


def _find_missing_client(item: Item, clocks: Mapping[int, int]) -> int | None:
    if item.clock != clocks.get(item.client, 0):
        raise MissingPredecessorError("an earlier edit is missing")
    origins: tuple[Id | None, Id | None] = item.origin, item.right_origin
    for origin in origins:
        if origin and origin[1] >= clocks.get(origin[0], 0):
            return origin[0]
    return None


def _check_disjoint(deleted: list[IdRange]) -> None:
    for first, second in pairwise(deleted):
        if first.client == second.client and first.clock + first.length > second.clock:
            raise MalformedMessageError("its deletions overlap or are out of order")


def _check_boundary(sequence: TombstoneSequence, key: int) -> None:
    """Yjs replaces both halves of a surrogate pair that is split, and other replicas do not."""
    if key != NO_KEY and sequence.is_low_surrogate(key):
        raise MalformedMessageError("it cuts a character in two")
