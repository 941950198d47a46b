"""Options that several commands share."""

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from coordinator.model.limits import Limits
from coordinator.model.payload import over_limit
from coordinator.readers.config.env_file import ENV_FILE_VARIABLE
from coordinator.readers.host_manifest import ISOLATIONS

Command = TypeVar("Command", bound=Callable[..., Any])

if TYPE_CHECKING:
    from click import ParamType as ParamType
else:

    class ParamType(click.ParamType):
        """click's is generic only from 8.4, and Airflow 3.0 and 3.1 are installed with an earlier click."""

        __class_getitem__ = classmethod(GenericAlias)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _set_env_file(context: click.Context, option: click.Parameter, path: str | None) -> None:
    if path is not None:
        os.environ[ENV_FILE_VARIABLE] = path


env_file = click.option(
    "--env-file",
    type=click.Path(dir_okay=False),
    expose_value=False,
    callback=_set_env_file,
    help="A file of environment variables to read in place of .env.",
)
"""Short for the setting `[coordinator] env_file`, so no command has to pass it on."""


def _set_no_cache(context: click.Context, option: click.Parameter, is_set: bool) -> None:
    if is_set:
        os.environ["AIRFLOW__COORDINATOR__CACHE"] = "False"


no_cache = click.option(
    "--no-cache",
    is_flag=True,
    expose_value=False,
    callback=_set_no_cache,
    help="Import every file again, even if nothing that it read has changed.",
)
"""Short for the setting `[coordinator] cache = False`."""


def shared(*more_formats: str) -> Callable[[Command], Command]:
    """Gives the command `folders`, `config_file` and `output_format`."""
    return combined(
        click.option(
            "--bundle",
            "folders",
            multiple=True,
            type=click.Path(path_type=Path),
            metavar="[NAME=]PATH",
            help="A folder of Dags and handlers. With NAME=, it replaces that configured bundle. Repeatable.",
        ),
        click.option(
            "--config",
            "config_file",
            type=click.Path(path_type=Path),
            help="An airflow.cfg that lists the bundles. With neither option, the first of $AIRFLOW_CONFIG, "
            "./airflow.cfg, ./config/airflow.cfg, $AIRFLOW_HOME/airflow.cfg and ./dags that exists is used.",
        ),
        env_file,
        no_cache,
        output_format(*more_formats),
    )


def output_format(*more_formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *more_formats]),
        default="text",
        help="json writes exactly one object to standard output.",
    )


class JsonObject(ParamType[dict[str, Any]]):
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dict[str, Any]:
        def refuse(constant: str) -> NoReturn:
            raise ValueError(f"{constant} is not a JSON number")

        if isinstance(value, dict):
            return value
        try:
            if problem := over_limit(value.encode(), Limits()):
                self.fail(f"it {problem}", param, ctx)
            parsed = json.loads(value, parse_constant=refuse)
            json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
        except ValueError as error:
            self.fail(f"it is not valid JSON: {error}", param, ctx)
        if not isinstance(parsed, dict):
            self.fail('it must be a JSON object, such as \'{"region": "eu"}\'', param, ctx)
        return parsed


class Moment(ParamType[datetime]):
    name = "iso"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            moment = datetime.fromisoformat(str(value).strip().upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            self.fail(f"`{value}` is not a date such as 2026-03-01 or 2026-03-01T06:00:00+01:00", param, ctx)


class PoolSize(ParamType[tuple[str, int]]):
    name = "name=n"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int]:
        name, _, size = (part.strip() for part in str(value).rpartition("="))
        if not name or not size.isdecimal() or not int(size[:18]) > 0:
            self.fail(f"`{value}` is not a pool's name, `=`, and a number of slots from 1 up", param, ctx)
        return name, int(size[:18])


conf = click.option("--conf", type=JsonObject(), help="A JSON object that overrides the Dag's params.")
logical_date = click.option("--logical-date", type=Moment(), help="In UTC unless it has an offset. Default: now.")
isolation = click.option(
    "--isolation",
    type=click.Choice(ISOLATIONS),
    help="How each try gets its process: forked from the imported bundle (Python's default), "
    "spawned anew, or shared with earlier tries.",
)
capacity = combined(
    click.option("--parallelism", type=click.IntRange(1, 1024), metavar="N", help="Tasks at a time. Default: 16."),
    click.option("--pool", "pools", type=PoolSize(), multiple=True, help="The slots of a pool. Repeatable."),
)
map_index = click.option(
    "--map-index", type=click.IntRange(-1, 2**31 - 1), metavar="N", help="Which instance of a mapped task."
)
_UNUSED = "Accepted as by the other commands, and unused: the history is in $COORDINATOR_HOME."
for_history = combined(
    click.option("--bundle", multiple=True, metavar="PATH", expose_value=False, help=_UNUSED),
    click.option("--config", metavar="PATH", expose_value=False, help="Likewise."),
    click.option("--env-file", metavar="PATH", expose_value=False, help="Likewise."),
    output_format(),
)
