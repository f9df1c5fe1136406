"""Tell whether a failed login was made with the secrets that this worker has, without storing them."""

import hashlib
import json
import secrets
from collections.abc import Iterable

# One of OWASP's settings for passwords. It takes 16 MB and about a quarter of a second.
_COST, _BLOCK_SIZE, _PASSES = 2**14, 8, 5
# So short that many guesses fit, and none is confirmed. If a new secret fits too, a person has to resume the queue.
_DIGEST_BYTES = 2


class Credentials:
    """Digests are slow, so they are worked out only after a failure, and outside any transaction."""

    def __init__(self, values: tuple[str, ...]) -> None:
        self._values = values
        self._is_ours: dict[str, bool] = {"": True}
        """By digest. An attempt that has none counts for everyone."""

    def make_digest(self) -> None:
        """Unless one of `ours` will do, or there is no secret."""
        if self._values and not any(self.ours):
            self._is_ours[self._salted(secrets.token_hex(16))] = True

    @property
    def ours(self) -> set[str]:
        return {digest for digest, is_ours in self._is_ours.items() if is_ours}

    def unknown(self, digests: Iterable[str]) -> set[str]:
        return set(digests) - self._is_ours.keys()

    def compare(self, digests: Iterable[str]) -> None:
        for digest in self.unknown(digests):
            self._is_ours[digest] = digest == self._salted(digest.partition(":")[0])

    def _salted(self, salt: str) -> str:
        text = json.dumps(self._values).encode()
        digest = hashlib.scrypt(text, salt=salt.encode(), n=_COST, r=_BLOCK_SIZE, p=_PASSES, dklen=_DIGEST_BYTES)
        return f"{salt}:{digest.hex()}"
