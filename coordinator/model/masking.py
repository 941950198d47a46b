"""Keeps secrets out of logs, errors and history."""

import contextlib
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from coordinator.readers.config.environment import CONNECTION_PREFIX, VARIABLE_PREFIX, Connection, find_connection

MASK = "***"
_SHORTEST = 4
"""Hiding anything shorter would wreck a log, and the gaps would give it away."""
_SENSITIVE_WORDS = (
    "passw(or)?d|passphrase|secret|token|bearer|authorization|credential|proxy|proxies|dsn"
    "|(api|access|private|service|secret|fernet)_key|auth_header|webhook_url|keyfile_dict|service_account"
    "|connection_string"
).replace("_", "[-_ ]?")
_SENSITIVE_NAME = re.compile(_SENSITIVE_WORDS, re.IGNORECASE)
_SENSITIVE_SETTING = re.compile(f"({_SENSITIVE_WORDS})(?<!proxy)$", re.IGNORECASE)
"""Stricter, or `TOKENIZERS_PARALLELISM=false` and `NO_PROXY=localhost` would hide everyday words."""
_USER_AND_PASSWORD = re.compile(r"://([^\s/:]*:[^\s/]+)@")
_LONGEST_LINE = 1 << 16


def is_sensitive(name: str) -> bool:
    return _SENSITIVE_NAME.search(name) is not None


def redact(value: Any, *, is_secret: bool = False) -> Any:
    """A JSON value with the text under each sensitive key replaced by `MASK`."""
    if isinstance(value, dict):
        return {key: redact(item, is_secret=is_secret or is_sensitive(str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [redact(item, is_secret=is_secret) for item in value]
    return MASK if is_secret and isinstance(value, str) else value


def texts_under(name: str, value: Any, *, is_secret: bool = False) -> Iterator[str]:
    """The text anywhere in a JSON value that is under a sensitive name."""
    is_secret = is_secret or is_sensitive(name)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from texts_under(str(key), item, is_secret=is_secret)
    elif isinstance(value, list):
        for item in value:
            yield from texts_under("", item, is_secret=is_secret)
    elif is_secret and isinstance(value, str):
        yield value


class Masker:
    """Starts with those in the environment, which a task can read for itself."""

    def __init__(self) -> None:
        self._known: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None
        self._lock = threading.Lock()
        self.longest = 0
        self.add_environment(os.environ)
        for name, text in os.environ.items():
            if name.startswith(VARIABLE_PREFIX):
                self.add_variable(name.removeprefix(VARIABLE_PREFIX), text)
            elif name.startswith(CONNECTION_PREFIX):
                try:
                    self.add_connection(find_connection(name.removeprefix(CONNECTION_PREFIX)))
                except ValueError:
                    self.add(text)

    def add(self, secret: str) -> None:
        """Line by line, as logs are masked, and also as it would appear in a URL, in JSON and in a `repr`."""
        secret = secret.encode(errors="replace").decode()
        forms = {
            *secret.splitlines(),
            quote(secret, safe=""),
            quote(secret),
            quote_plus(secret),
            json.dumps(secret)[1:-1],
            json.dumps(secret, ensure_ascii=False)[1:-1],
            repr(secret)[1:-1],
        }
        encoded = {form.strip().encode() for form in forms if len(form.strip()) >= _SHORTEST}
        with self._lock:
            if len(secret) >= _SHORTEST and not encoded <= self._known:
                self._known |= encoded
                self._pattern = None
                self.longest = max(self.longest, *map(len, encoded))

    def add_named(self, name: str, value: Any) -> None:
        for secret in texts_under(name, value):
            self.add(secret)

    def add_environment(self, environment: Mapping[str, str]) -> None:
        for name, text in environment.items():
            for secret in [text] if _SENSITIVE_SETTING.search(name) else _USER_AND_PASSWORD.findall(text):
                self.add(secret)

    def add_variable(self, key: str, text: str) -> None:
        self.add_named(key, text)
        with contextlib.suppress(ValueError, RecursionError):
            self.add_named(key, json.loads(text))

    def add_connection(self, connection: Connection | None) -> None:
        if connection:
            self.add(connection.password or "")
            self.add_named("", connection.extra)

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="backslashreplace")).decode(errors="replace")

    def mask_bytes(self, data: bytes) -> bytes:
        with self._lock:
            if self._pattern is None and self._known:
                self._pattern = re.compile(b"|".join(map(re.escape, sorted(self._known, key=len, reverse=True))))
            pattern = self._pattern
        return pattern.sub(MASK.encode(), data) if pattern else data


class MaskedLines:
    """Masks a stream that arrives in chunks. A secret may straddle two, so an unfinished line is held back."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _LONGEST_LINE + self._masker.longest:
            data = self._masker.mask_bytes(data)
            end = max(len(data) - self._masker.longest, 0)
        self._held = data[end:]
        return self._masker.mask_bytes(data[:end])

    def finish(self) -> bytes:
        rest, self._held = self._held, b""
        return self._masker.mask_bytes(rest + b"\n") if rest else b""
