"""Tokens that let a browser act as one user for a while. They are signed, and stored nowhere."""

import hashlib
import time

from itsdangerous import BadData, URLSafeSerializer

from imcat.core.settings import Settings


class Tokens:
    def __init__(self, settings: Settings, secret: str) -> None:
        """A new full key ends every token. The store's `secret` keeps one from giving a weak key away."""
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._signer = URLSafeSerializer(
            secret + key, "token", signer_kwargs={"digest_method": hashlib.sha256}
        )

    def issue(self, user: str, expires: int) -> str:
        return self._signer.dumps([user, expires])

    def holder(self, token: bytes) -> str | None:
        """None unless it is sound and has not expired."""
        try:
            user, expires = self._signer.loads(token)
        except BadData:
            return None
        return str(user) if time.time() < expires else None
