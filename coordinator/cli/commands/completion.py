import click
from click.shell_completion import get_completion_class


@click.command("completion", short_help="Print a shell's completion script.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, and the ids of Dags, tasks and runs.

    \b
    bash, in ~/.bashrc:   eval "$(coordinator completion bash)"
    zsh, in ~/.zshrc:     eval "$(coordinator completion zsh)"
    fish, in config.fish: coordinator completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "coordinator", "_COORDINATOR_COMPLETE").source())
