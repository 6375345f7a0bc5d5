"""Rate limits. They take the current time as an argument, so that tests need not wait."""


class TokenBucket:
    """A token bucket: `burst` at once, refilled at `per_second`."""

    __slots__ = ("_balance", "_burst", "_per_second", "_updated_at")

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst, self._balance, self._updated_at = per_second, burst, burst, 0.0

    def get_balance(self, now: float) -> float:
        balance = self._balance + (now - self._updated_at) * self._per_second
        return balance if balance < self._burst else self._burst

    def try_take(self, now: float) -> bool:
        balance = self.get_balance(now)
        self._balance, self._updated_at = (balance - 1.0 if balance >= 1.0 else balance), now
        return balance >= 1.0

    def deduct_cost(self, now: float, amount: float) -> None:
        """Deduct a cost that is known only afterwards. The balance may become negative."""
        self._balance, self._updated_at = self.get_balance(now) - amount, now


class KeyedRateLimiter:
    """One token bucket per key, such as an address. The least recently used keys are evicted."""

    _MAX_KEYS = 50_000

    def __init__(self, count: int) -> None:
        self._count = count
        self._buckets: dict[str, TokenBucket] = {}

    def __getitem__(self, key: str) -> TokenBucket:
        bucket = self._buckets.pop(key, None) or TokenBucket(self._count / 60, self._count)
        self._buckets[key] = bucket
        if len(self._buckets) > self._MAX_KEYS:
            del self._buckets[next(iter(self._buckets))]
        return bucket
