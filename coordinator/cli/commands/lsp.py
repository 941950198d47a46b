from pathlib import Path

import click

from coordinator.cli import options


@click.command("lsp", short_help="Serve an editor, on standard input and output.")
@click.option("--bundle", "folders", multiple=True, type=click.Path(path_type=Path), help="As for `check`.")
@click.option("--config", "config_file", type=click.Path(path_type=Path), help="As for `check`.")
@options.env_file
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False, help="Some editors always pass it.")
def command(folders: tuple[Path, ...], config_file: Path | None) -> int:
    """Be the language server of the project that an editor has open. The editor starts this command.

    Paths start from the editor's workspace folder. Like `check`, it imports and builds the project's code.
    """
    # Imported here, so that `coordinator --help` does not pay for it.
    from coordinator.cli.lsp.server import serve

    return serve(folders, config_file)
