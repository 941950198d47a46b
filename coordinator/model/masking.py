"""Keeps secrets out of logs, errors and history."""

import contextlib
import functools
import json
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from coordinator.model.connection import Connection

MASK = "***"
_SHORTEST = 4
"""Hiding anything shorter would wreck a log, and the gaps would give it away."""
_NEVER_SECRET = ("true", "false")
"""A flag such as `use_oauth` has a sensitive name, and its value is all over a log."""
_SENSITIVE_WORDS = (
    "passw(or)?d|passphrase|secret|token|bearer|authorization|credential|proxy|proxies|dsn"
    "|(api|access|private|service|secret|fernet)_key|auth_header|webhook_url|keyfile_dict|service_account"
    "|connection_string"
)
_SENSITIVE_ENDINGS = "(app|routing|write)_key|certificate|keytab|kube_config|oauth|thumbprint"
"""These count only at the end of a name, since `certificate_id` and `oauth_url` are no secrets."""
_USER_AND_PASSWORD = re.compile(r"://([^\s/:]*:[^\s/]+)@")
_LITERAL = r"[^\s'\"$`{}\u2039\u203a\\&;|()<>]"
"""A character of a value that neither a shell nor a template supplies."""
_IN_A_URL = re.compile(rf"(://[^\s/:@]{{0,200}}:)(?:(?![/@]){_LITERAL}){{1,200}}(?=@)")
_LONGEST_LINE = 1 << 16
_LARGEST_SEARCHED = 1 << 16
_STEMS = b"pass secret token bearer auth credential prox dsn key webhook service connection certif kube thumb".split()
"""Every sensitive name holds one, and looking for them is much quicker than a regular expression."""
_QUOTED = rb"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_PRINTED_PART = re.compile(rb"(?P<text>%s)(?P<is_key>:)?|(?P<opens>[\[{(])|(?P<closes>[\]})])|\n" % _QUOTED)


class SensitiveNames:
    """Decides by a value's name whether it is a secret.

    `further` adds words, separated by commas as in Airflow's `[core] sensitive_var_conn_names`.
    """

    def __init__(self, further: str = "") -> None:
        own = [parts for word in further.lower().split(",") if (parts := re.findall(r"[^\W_]+", word))]
        words = "|".join([_SENSITIVE_WORDS, *map("_".join, own)]).replace("_", "[-_. ]?")
        endings = _SENSITIVE_ENDINGS.replace("_", "[-_. ]?")
        self._stems = [*_STEMS, *(parts[0].encode() for parts in own)]
        self._search = functools.lru_cache(1024)(re.compile(f"{words}|({endings})$", re.IGNORECASE).search)
        name = f"({words}|{endings})(?<!proxy)"
        self._setting = re.compile(f"{name}$", re.IGNORECASE)
        lead = rf"""(?P<lead>({name}=|--[\w-]{{0,80}}?{name} +|Bearer +)['"]?)"""
        self._inline = re.compile(rf"{lead}(?!-|true\b|false\b){_LITERAL}{{{_SHORTEST},}}", re.IGNORECASE)
        self._printed = re.compile(
            rf"""(?:(?:{words})[\w-]{{0,80}}|{endings})(?:["']: ?|=)(?=["']|\w{{0,80}}[\[{{(])""".encode()
        )

    def is_sensitive(self, name: str) -> bool:
        return self._search(name) is not None

    def is_sensitive_setting(self, name: str) -> bool:
        """Stricter, or `TOKENIZERS_PARALLELISM` and `NO_PROXY=localhost` would hide everyday words."""
        return self._setting.search(name) is not None

    def redact(self, value: Any, *, is_secret: bool = False) -> Any:
        """A JSON value with the text under each sensitive key replaced by `MASK`."""
        if isinstance(value, dict):
            return {k: self.redact(item, is_secret=is_secret or self.is_sensitive(str(k))) for k, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item, is_secret=is_secret) for item in value]
        return MASK if is_secret and isinstance(value, str) else value

    def texts_under(self, name: str, value: Any, *, is_secret: bool = False) -> Iterator[str]:
        """The text anywhere in a JSON value that is under a sensitive name."""
        is_secret = is_secret or self.is_sensitive(name)
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self.texts_under(str(key), item, is_secret=is_secret)
        elif isinstance(value, list):
            for item in value:
                yield from self.texts_under("", item, is_secret=is_secret)
        elif is_secret and isinstance(value, str):
            yield value

    def texts_to_mask(self, name: str | None, value: Any) -> Iterator[str]:
        """For Airflow's `mask_secret`. With no name it is all secret, except that a mapping is judged by its keys."""
        if not name and isinstance(value, list):
            for item in value:
                yield from self.texts_to_mask(None, item)
        else:
            yield from self.texts_under(name or "", value, is_secret=not name and not isinstance(value, dict))

    def redact_inline(self, text: str) -> str:
        """A command without the secrets written into it: `PGPASSWORD=x`, `--token x`, `Bearer x` or one in a URL."""
        lowered = text.lower().encode(errors="replace")
        if "://" not in text and not any(stem in lowered for stem in self._stems):
            return text
        return self._inline.sub(rf"\g<lead>{MASK}", _IN_A_URL.sub(rf"\1{MASK}", text))

    def redact_printed(self, lines: bytes) -> bytes:
        """What `redact` does to a value, done to its JSON or its `repr` in a log, as when Airflow logs a result."""
        if b'"' not in lines and b"'" not in lines:
            return lines
        lowered = lines.lower()
        if not any(stem in lowered for stem in self._stems):
            return lines
        kept, position = [], 0
        while name := self._printed.search(lowered, position):
            kept.append(lines[position : name.end()])
            position, depth = name.end(), 0
            for part in _PRINTED_PART.finditer(lines, position):
                is_secret = part["text"] and not (depth and part["is_key"])
                quote_mark = part[0][:1]
                shown = quote_mark + MASK.encode() + quote_mark + (part["is_key"] or b"") if is_secret else part[0]
                kept += [lines[position : part.start()], shown]
                position = part.end()
                depth += bool(part["opens"]) - bool(part["closes"])
                if depth <= 0 or part[0] == b"\n":
                    break
        return b"".join([*kept, lines[position:]])


USUAL_NAMES = SensitiveNames()
# For code that has no project's settings at hand. Where there is a masker, use its `names`.
is_sensitive = USUAL_NAMES.is_sensitive
redact = USUAL_NAMES.redact


class Masker:
    """Hides the secrets that it has been told about."""

    def __init__(self, names: SensitiveNames = USUAL_NAMES) -> None:
        self.names = names
        self._known: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None
        self._lock = threading.Lock()
        self.longest = 0

    def add(self, secret: str) -> None:
        """Line by line, as logs are masked, and also as it would appear in a URL, in JSON and in a `repr`."""
        if len(secret) < _SHORTEST or secret.lower() in _NEVER_SECRET:
            return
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
            if not encoded <= self._known:
                self._known |= encoded
                self._pattern = None
                self.longest = max(self.longest, *map(len, encoded))

    def knows(self, secret: str) -> bool:
        return json.dumps(secret)[1:-1].strip().encode() in self._known

    def add_named(self, name: str, value: Any) -> None:
        for secret in self.names.texts_under(name, value):
            self.add(secret)

    def add_json(self, name: str, text: bytes) -> None:
        """The secrets in an argument or a result. A large one is data, and is not searched."""
        if len(text) <= _LARGEST_SEARCHED and (
            self.names.is_sensitive(name) or self.names.redact_printed(text) != text
        ):
            with contextlib.suppress(ValueError, RecursionError):
                self.add_named(name, json.loads(text))

    def add_environment(self, environment: Mapping[str, str]) -> None:
        for name, text in environment.items():
            for secret in [text] if self.names.is_sensitive_setting(name) else _USER_AND_PASSWORD.findall(text):
                self.add(secret)

    def add_variable(self, key: str, text: str) -> None:
        self.add_named(key, text)
        with contextlib.suppress(ValueError, RecursionError):
            self.add_named(key, json.loads(text))

    def add_connection(self, connection: Connection) -> None:
        self.add(connection.password or "")
        self.add_named("", connection.extra)

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="backslashreplace")).decode(errors="replace")

    def mask_json(self, name: str, text: bytes) -> bytes:
        """JSON text that is fit to be shown. It is the same text if it holds no secret."""
        is_secret = self.names.is_sensitive(name)
        if not is_secret and self.mask_printed(text) == text:
            return text
        return json.dumps(self._mask_value(self.names.redact(json.loads(text), is_secret=is_secret))).encode()

    def mask_printed(self, lines: bytes) -> bytes:
        """Whole lines of a log, without the known secrets and without what they print under a sensitive name."""
        return self.mask_bytes(self.names.redact_printed(lines))

    def _mask_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.mask(key): self._mask_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask_value(item) for item in value]
        if isinstance(value, str):
            return self.mask(value)
        return value if self.mask(str(value)) == str(value) else MASK

    def mask_bytes(self, data: bytes) -> bytes:
        pattern = self._compiled()
        return pattern.sub(MASK.encode(), data) if pattern else data

    def find(self, data: bytes) -> list[tuple[int, int]]:
        """The offset and the length of one occurrence of each secret."""
        pattern = self._compiled()
        offsets = {match[0]: match.start() for match in pattern.finditer(data)} if pattern else {}
        return [(offset, len(text)) for text, offset in offsets.items()]

    def add_found(self, text: bytes) -> None:
        """Learn a secret again from the form in which `find` came across it in JSON."""
        try:
            secret = json.loads(b'"%s"' % text)
        except ValueError:
            secret = text.decode(errors="replace")
        for form in (secret, unquote(secret), unquote_plus(secret)):
            self.add(form)

    def _compiled(self) -> re.Pattern[bytes] | None:
        with self._lock:
            if self._pattern is None and self._known:
                self._pattern = re.compile(b"|".join(map(re.escape, sorted(self._known, key=len, reverse=True))))
            return self._pattern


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
        return self._masker.mask_printed(data[:end])

    def finish(self) -> bytes:
        rest, self._held = self._held, b""
        return self._masker.mask_printed(rest + b"\n") if rest else b""
