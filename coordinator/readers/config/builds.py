"""Reads where builds and environments are kept."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from coordinator.readers.config.airflow_cfg import Setting, Settings
from coordinator.readers.files import absolute

SETTINGS = {"build_store": "coordinator", "environments_folder": "coordinator"}
"""The section of each."""


def read_build_store(settings: Settings) -> str | None:
    setting = settings.get("coordinator", "build_store")
    return store_uri(setting, settings.directory) if setting else None


def read_environments_folder(settings: Settings) -> Path | None:
    setting = settings.get("coordinator", "environments_folder")
    return absolute(setting.text, settings.directory) if setting else None


def store_uri(setting: Setting, directory: Path | None) -> str:
    """With no slash at its end. A folder becomes a `file://` URI."""
    hint = "write it as `s3://conn_id@bucket/prefix` or `file:///an/absolute/path`"
    try:
        parts = urlsplit(setting.text)
    except ValueError as error:
        raise setting.error(f"is not a URI: {error}", hint=hint) from None
    if parts.password:
        raise setting.error("holds a password, which belongs in a connection", hint=hint)
    if parts.scheme in ("file", "local"):
        if parts.netloc not in ("", "localhost"):
            raise setting.error(f"has `{parts.netloc}` in the place of a machine's name", hint=hint)
        return absolute(unquote(parts.path), directory).as_uri()
    if parts.scheme and parts.netloc:
        return setting.text.rstrip("/")
    if parts.scheme or "://" in setting.text or setting.text[0] in "\"'":
        raise setting.error("is neither a URI nor a folder", setting.text, hint)
    return absolute(setting.text, directory).as_uri()
