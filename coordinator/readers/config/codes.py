"""Reads which warnings a project ignores, and which it raises to errors."""

import re

from coordinator.model.codes import Code, CodePolicy
from coordinator.model.wording import did_you_mean
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.rule_files import all_codes

SETTINGS = {"ignored_codes": "coordinator", "raised_codes": "coordinator"}
"""The section of each."""


def read_code_policy(settings: Settings) -> CodePolicy:
    ignored = _read_codes(settings, "ignored_codes", frozenset())
    return CodePolicy(ignored, _read_codes(settings, "raised_codes", ignored))


def _read_codes(settings: Settings, key: str, ignored: frozenset[Code]) -> frozenset[Code]:
    """The codes are set apart by commas or spaces. Brackets and quotes are allowed, as in Airflow's JSON settings."""
    setting = settings.get(SETTINGS[key], key)
    if setting is None:
        return frozenset()
    known = all_codes()
    slugs = re.findall(r"""[^\s,"'\[\]]+""", setting.text)
    for slug in slugs:
        if slug not in known:
            hint = did_you_mean(slug, known) or "`coordinator explain` lists the codes"
            raise setting.error(f"has `{slug}`, which is not a code", slug, hint)
        if known[slug].severity == "error":
            raise setting.error(f"has `{slug}`, which is always an error", slug, "only a warning can be listed here")
        if known[slug] in ignored:
            raise setting.error(f"has `{slug}`, which is also ignored", slug, "keep it in one of the two lists")
    return frozenset(known[slug] for slug in slugs)
