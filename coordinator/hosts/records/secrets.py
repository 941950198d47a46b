"""Tells whether a file's record may hold a secret, and so must not be written down."""

import functools
import re
from collections.abc import Mapping

from coordinator.hosts.records.record import FileRecord
from coordinator.model.dag import Items
from coordinator.model.masking import SensitiveNames
from coordinator.readers.config.environment import CONNECTION_PREFIX, masker_for
from handler_sdk._protocol.inputs import ALL_VARIABLES

_FILES_OF_SECRETS = (".env", ".pem", ".key", ".netrc", ".pgpass")
_BYTES_OF_A_VALUE = 256


def holds_secrets(path: str, names: SensitiveNames) -> bool:
    """Whether a file's name says so."""
    name = path.rpartition("/")[2]
    return name.endswith(_FILES_OF_SECRETS) or names.is_sensitive(name)


class SecretFinder:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._masker = masker_for(environment)
        self._may_name_one = functools.cache(self._may_name_a_secret)
        self._has_one_inline = functools.cache(self._has_a_secret_inline)

    def is_secret(self, variable: str) -> bool:
        if variable == ALL_VARIABLES:
            return any(map(self.is_secret, self._environment.keys() - {ALL_VARIABLES}))
        if not (value := self._environment.get(variable)):
            return False
        is_named = variable.startswith(CONNECTION_PREFIX) or self._masker.names.is_sensitive_setting(variable)
        return is_named or self._masker.mask(value) != value

    def may_be_in(self, record: FileRecord) -> bool:
        """A secret that was read may have been passed on in any form, so reading one is enough."""
        names, text = self._masker.names, record.description or b""
        if any(holds_secrets(path, names) for path in record.data_files):
            return True
        if any(map(self.is_secret, record.variables)) or self._masker.find(text):
            return True
        axes = (axis for dag in record.export.dags for each in dag.groups.values() for axis in each)
        if any(isinstance(axis.source, Items) and names.is_sensitive(axis.name or "") for axis in axes):
            return True
        # JSON that is inside JSON, such as a default, has its quotes escaped.
        text = text.replace(b'\\"', b'"')
        # Records share most of their words, and a search of each whole text would be a fifth of a cold check.
        words = set(text.split(b'"'))
        if any(map(self._has_one_inline, words)):
            return True
        for word in filter(self._may_name_one, words):
            for found in re.finditer(re.escape(word), text):
                nearby = text[found.start() : found.end() + _BYTES_OF_A_VALUE]
                if names.redact_printed(nearby + b'"') != nearby + b'"':
                    return True
        return False

    def _has_a_secret_inline(self, word: bytes) -> bool:
        text = word.decode(errors="replace")
        return self._masker.names.redact_inline(text) != text

    def _may_name_a_secret(self, word: bytes) -> bool:
        """Whether it would hide a value, as the key of an object or as text such as `--password=`."""
        samples = (word + b'": "value"', word + b'"value"')
        return any(self._masker.names.redact_printed(sample) != sample for sample in samples)
