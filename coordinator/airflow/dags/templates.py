"""Gathers the facts about a task's templates: those in its fields, and the files that they name."""

import contextlib
import functools
import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path

import jinja2
from airflow.sdk import DAG

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.jinja_trees import Path as NamePath
from coordinator.airflow.dags.jinja_trees import References, Word, read_references
from coordinator.airflow.dags.regions import Region, file_text
from coordinator.model.diagnostics import Location
from coordinator.model.facts import LoosePull, Mention, Pull, Reads, TemplateFacts, Vocabulary

_MOST_NEIGHBOURS = 200
_MOST_SEARCHES = 300
"""Each word of a string in a Dag's file is searched for there. Those after so many get their task's place."""
_USUAL_SYNTAX = jinja2.Environment(extensions=["jinja2.ext.do"])


@dataclass(frozen=True)
class Text:
    """A string that Airflow will render."""

    value: str
    region: Region
    """Where to look for it."""
    is_whole_file: bool = False

    @classmethod
    def of_file(cls, value: str, file: str) -> "Text":
        value = value.removeprefix("\ufeff")
        return cls(value, Region(Location(file), value.count("\n") + 1), is_whole_file=True)

    @functools.cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.value))]

    def line(self, number: int) -> tuple[int, str]:
        """Where a line starts, and its text."""
        start, end, *_ = *self.line_starts[number - 1 : number + 1], len(self.value), len(self.value)
        return start, self.value[start:end].removesuffix("\n")

    def place(self, start: int, end: int, tag: tuple[int, int]) -> Location:
        """Where a part of the text was written, which is within the span `tag`."""
        number = bisect_right(self.line_starts, start)
        if self.is_whole_file:
            return Location(self.region.location.file, number, start - self.line_starts[number - 1] + 1, end - start)
        line_start, line = self.line(number)
        tag_start = max(tag[0], line_start)
        written = self.value[tag_start : tag[1]].partition("\n")[0]
        in_line, earlier = re.escape(written), self.value.count(written, 0, tag_start)
        indent = len(line) - len(line.lstrip())
        # Compiling a pattern is the slow part, and a line that a factory has made is written nowhere.
        may_be_whole = self.region.elsewhere or line.strip() in file_text(self.region.location.file)
        return (
            self.region.inside(in_line, end - start, start - tag_start, earlier)
            or (
                may_be_whole and self.region.anywhere(re.escape(line.strip()), end - start, start - line_start - indent)
            )
            or self.region.anywhere(in_line, end - start, start - tag_start)
            or self.region.location
        )


@dataclass
class _Found:
    """`TemplateFacts`, while they are being gathered."""

    declared_params: Collection[str]
    names: list[Mention] = field(default_factory=list)
    members: list[tuple[str, Mention]] = field(default_factory=list)
    params: list[Mention] = field(default_factory=list)
    pulls: list[Pull] = field(default_factory=list)
    loose_pulls: list[LoosePull] = field(default_factory=list)
    filters: list[Mention] = field(default_factory=list)
    tests: list[Mention] = field(default_factory=list)
    syntax_errors: list[Mention] = field(default_factory=list)
    missing_files: list[tuple[Mention, tuple[str, ...]]] = field(default_factory=list)
    files: set[str] = field(default_factory=set)


class _WordFinder:
    """Finds where the words of one template were written. Jinja gives only their lines."""

    def __init__(self, text: Text, tag: re.Pattern[str]) -> None:
        self._text = text
        self._tag = tag
        self._searches = 0
        self._matches: dict[tuple[str, int, str], Iterator[tuple[re.Match[str], tuple[int, int]]]] = {}

    def mention(self, word: Word) -> Mention:
        """A word that its line has had already gets the place of the next one like it."""
        self._searches += not self._text.is_whole_file
        key = word.text, word.line, word.spelling.value
        found = (
            next(self._matches.setdefault(key, self._find(word)), None) if self._searches <= _MOST_SEARCHES else None
        )
        place = self._text.place(*found[0].span(1), found[1]) if found else self._text.region.location
        return Mention(word.text, place, word.is_conditional)

    @functools.cached_property
    def _tags(self) -> list[tuple[int, int]]:
        return [tag.span() for tag in self._tag.finditer(self._text.value)]

    def _find(self, word: Word) -> Iterator[tuple[re.Match[str], tuple[int, int]]]:
        written = re.compile(rf"{word.spelling.value}({re.escape(word.text)})(?!\w|=[^=])")
        line_start = self._text.line_starts[min(word.line, len(self._text.line_starts)) - 1]
        first = bisect_right(self._tags, line_start, key=lambda tag: tag[1])
        for tag in map(self._tags.__getitem__, range(first, min(first + _MOST_SEARCHES, len(self._tags)))):
            yield from ((match, tag) for match in written.finditer(self._text.value, max(tag[0], line_start), tag[1]))


class TemplateReader:
    """Reads templates with the syntax and the search path of one Dag."""

    def __init__(self, dag: DAG) -> None:
        self._env = env = dag.get_template_env(force_sandboxed=False)
        self._openers = env.variable_start_string, env.block_start_string, env.comment_start_string
        pairs = (env.variable_start_string, env.variable_end_string), (env.block_start_string, env.block_end_string)
        tags = (rf"{re.escape(start)}.*?(?:{re.escape(end)}|\Z)" for start, end in pairs)
        self._tag = re.compile("|".join(tags), re.DOTALL)
        self._folder = Path(dag.folder)
        self._has_usual_syntax = not dag.jinja_environment_kwargs

    def vocabulary(self, owners: Iterable[str]) -> Vocabulary:
        """With the members of `owners` only, since finding the macros loads Airflow's plug-ins."""
        members = inspection.context_members() if (wanted := set(owners)) else {}
        return Vocabulary(
            tuple(sorted(inspection.KNOWN_CONTEXT_KEYS)),
            tuple(map(str, self._env.globals)),
            {owner: names for owner, names in members.items() if owner in wanted},
            tuple(map(str, self._env.filters)),
            tuple(map(str, self._env.tests)),
            issubclass(self._env.undefined, jinja2.StrictUndefined),
        )

    def read(
        self,
        texts: Iterable[Text],
        extensions: tuple[str, ...],
        params: Collection[str],
        unrendered: Iterable[Mention],
        added: Collection[str] = (),
    ) -> TemplateFacts:
        """A text that ends with one of the `extensions` names a file. `params` are those that the task has.

        `added` are the names, params, filters and tests that its operator adds while it renders.
        """
        found = _Found({*params, *added})
        settled: set[NamePath] = {(name,) for name in added if name not in params}
        for text in texts:
            if not text.is_whole_file and text.value.endswith(extensions):
                self._read_file(text.region.quoted(text.value), settled, found)
            else:
                self._read_text(text, settled, found)
        return TemplateFacts(
            Reads(
                tuple(found.names),
                tuple(found.members),
                tuple(found.params),
                tuple(found.pulls),
                tuple(found.loose_pulls),
            ),
            tuple(used for used in found.filters if used.name not in added),
            tuple(used for used in found.tests if used.name not in added),
            tuple(found.syntax_errors),
            tuple(found.missing_files),
            tuple(unrendered),
        )

    def _read_file(self, name: Mention, settled: set[NamePath], found: _Found) -> None:
        if name.name in found.files or not self._env.loader:
            return
        found.files.add(name.name)
        try:
            source, file, _ = self._env.loader.get_source(self._env, name.name)
        except jinja2.TemplateNotFound:
            if folders := self._searched_folders():
                found.missing_files.append((name, tuple(islice(_neighbours(name.name, folders), _MOST_NEIGHBOURS))))
        except (OSError, UnicodeError) as error:
            found.syntax_errors.append(Mention(f"`{name.name}` cannot be read: {error}", name.location))
        else:
            if file:
                self._read_text(Text.of_file(source, os.path.abspath(file)), settled, found)  # noqa: PTH100

    def _searched_folders(self) -> list[Path]:
        """Empty if one is not the project's: a deployment or an earlier task may put the file there."""
        loader = self._env.loader
        if not isinstance(loader, jinja2.FileSystemLoader):
            return []
        folders = [Path(folder).resolve() for folder in loader.searchpath]
        roots = self._folder.resolve(), Path.cwd()
        is_known = all(folder.is_dir() and any(map(folder.is_relative_to, roots)) for folder in folders)
        return folders if is_known else []

    def _read_text(self, text: Text, settled: set[NamePath], found: _Found) -> None:
        if not any(opener in text.value for opener in self._openers):
            return
        references = self._parse(text.value)
        if isinstance(references, jinja2.TemplateSyntaxError):
            found.syntax_errors.append(Mention(str(references.message), self._place_of_line(text, references.lineno)))
            return

        mention = _WordFinder(text, self._tag).mention
        settled = settled | references.settled
        # Finding a word's place is the slow part, and one that Airflow has will not need it.
        names = (word for word in references.names if word.text not in inspection.KNOWN_CONTEXT_KEYS)
        found.names += (mention(word) for word in names if (word.text,) not in settled)
        for owner, word in references.members:
            if (owner,) in settled or (owner, word.text) in settled:
                continue
            if owner == "params":
                if word.text not in found.declared_params and not hasattr(dict, word.text):
                    found.params.append(mention(word))
            elif owner in inspection.OWNERS_OF_MEMBERS and word.text not in inspection.context_members()[owner]:
                found.members.append((owner, mention(word)))
        found.pulls += (Pull(mention(task_id), mention(key) if key else None) for task_id, key in references.pulls)
        found.loose_pulls += (LoosePull(mention(word).location, key) for word, key in references.loose_pulls)
        found.filters += (mention(word) for word in references.filters if word.text not in self._env.filters)
        found.tests += (mention(word) for word in references.tests if word.text not in self._env.tests)
        for word in references.files:
            self._read_file(mention(word), settled, found)

    def _parse(self, source: str) -> References | jinja2.TemplateSyntaxError:
        """Many templates differ only in the text between their tags, so that is left out, apart from its newlines."""
        between = self._tag.split(source)
        if self._has_usual_syntax and not any(opener in text for text in between for opener in self._openers):
            parts = zip_longest(("\n" * text.count("\n") for text in between), self._tag.findall(source), fillvalue="")
            found = _parse_with_usual_syntax("".join(chain.from_iterable(parts)))
            if isinstance(found, References):
                return found
        return _parse(self._env, source)

    def _place_of_line(self, text: Text, number: int) -> Location:
        """From the line's first tag, if it has one. Jinja gives no column."""
        start, line = text.line(number)
        line = line.rstrip()
        openings = [line.index(opener) for opener in self._openers if opener in line]
        span = start + min(openings, default=len(line) - len(line.lstrip())), start + len(line)
        return text.place(*span, span) if line or text.is_whole_file else text.region.location


def strings_in(value: object, *, enters_objects: bool = True) -> Iterator[str]:
    """The strings that Airflow renders when a templated field holds `value`."""
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            yield part
        elif id(part) not in seen:
            seen.add(id(part))
            if isinstance(part, dict | list | tuple | set):
                pending += reversed(list(part.values() if isinstance(part, Mapping) else part))
            elif enters_objects:
                pending += inspection.nested_templates(part)


def _parse(env: jinja2.Environment, source: str) -> References | jinja2.TemplateSyntaxError:
    try:
        return read_references(env.parse(source))
    except jinja2.TemplateSyntaxError as error:
        return error


@functools.lru_cache(maxsize=4096)
def _parse_with_usual_syntax(source: str) -> References | jinja2.TemplateSyntaxError:
    return _parse(_USUAL_SYNTAX, source)


def _neighbours(name: str, folders: list[Path]) -> Iterator[str]:
    """The files that `name` may have been meant for: those of its kind in its folder, or of its name one level down."""
    wanted = Path(name)
    for folder in folders if not wanted.is_absolute() else ():
        with contextlib.suppress(OSError, ValueError):
            beside = (path for path in (folder / wanted.parent).glob("*") if path.suffix == wanted.suffix)
            below = (child / wanted.name for child in (folder, *folder.iterdir()) if (child / wanted.name).is_file())
            yield from (str(path.relative_to(folder)) for path in (*beside, *below))
