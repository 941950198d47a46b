"""Notices a working copy that was given with `--bundle`, while the Dags go on using the configured bundle."""

from collections.abc import Collection, Iterator, Sequence

from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.readers.bundles.fetch import Bundle
from coordinator.readers.config.load import Config
from coordinator.workspace.selection import Contents


def find_shadowed(
    config: Config, bundles: Sequence[Bundle], contents: Contents, used: Collection[Handler]
) -> Iterator[Diagnostic]:
    """`used` are the handlers that the checked stubs were bound to."""
    routed = {route.bundle for route in config.routes.values() if route.bundle}
    added = {source.name for source in config.sources if source.is_added} - routed
    configured = [source.name for source in config.sources if not source.is_added]
    for bundle in (bundle for bundle in bundles if bundle.name in added):
        ids = {handler.id for handler in contents[bundle.name].handlers}
        rivals = [handler.bundle for handler in used if handler.bundle not in added and handler.id in ids]
        # Handlers are found in a Dag's own bundle or through a route, so nothing can reach those of one with neither.
        if rivals or not contents[bundle.name].dags:
            candidates = rivals or sorted(routed) or configured
            name = candidates[0] if rivals or len(candidates) == 1 else "NAME"
            message = f"the configured Dags were not checked against `{bundle.path}`: no queue is routed to it"
            hint = f"to check it in place of a configured bundle, pass --bundle {name}={bundle.path}"
            yield Diagnostic(Code.SHADOWED_BUNDLE, message, Location(str(bundle.path)), hint)
