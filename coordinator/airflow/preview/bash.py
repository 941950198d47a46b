"""Asks Bash whether it can read a command. Nothing in the command is run."""

import functools
import re
import shutil
import subprocess

_EXPANSION = r"\$\{\w++\}|\$(?![({\['\"])"
_WORD = rf"""(?:[^\s'"\\`$#;&|<>(){{}}\[\]!]|{_EXPANSION}|'[^']*+'|"(?:[^"\\`$]|{_EXPANSION}|\\.)*+")++"""
_RESERVED = r"(?:if|then|else|elif|fi|case|esac|for|select|while|until|do|done|in|function|time|coproc)(?![^\s;&|<>])"
_GAP = r"(?:[ \t]|\\\n)++"
_COMMAND = rf"(?!{_RESERVED}){_WORD}(?:{_GAP}(?:\d?>&\d|(?:(?:\d?>>?|<)[ \t]*+)?{_WORD}))*+"
_SIMPLE = re.compile(rf"\s*+{_COMMAND}(?:[ \t]*+(?:&&|\|\|?|;|\n)\s*+{_COMMAND})*+\s*+")
"""Plain commands, joined in the usual ways. Most are such, and starting Bash for each would double a check's time."""
_MESSAGE = re.compile(r"line \d+: (?!warning)(.*)")
_MOST_SECONDS = 10


@functools.cache
def can_check() -> bool:
    """The Bash 3 of macOS refuses what a worker's accepts."""
    return _refusal(": |& :") == ""


def is_simple(command: str) -> bool:
    return _SIMPLE.fullmatch(command) is not None


@functools.lru_cache(1024)
def syntax_error(command: str) -> str:
    """Bash's own words for it, or nothing. Ask `can_check` first."""
    return _refusal(command) or ""


def _refusal(command: str) -> str | None:
    """None if Bash gave no answer. With `extglob`, since a script may turn that on before it uses it."""
    if not (bash := shutil.which("bash")):
        return None
    try:
        done = subprocess.run(
            [bash, "-O", "extglob", "-n"],
            input=command.encode(errors="replace"),
            capture_output=True,
            env={"LC_ALL": "C"},
            timeout=_MOST_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = _MESSAGE.search(done.stderr.decode(errors="replace")) if done.returncode else None
    return found[1] if found else ""
