"""The releases of handler bundles, as `coordinator releases` shows them."""

import textwrap
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from coordinator.hosts.daemon.framing import short
from coordinator.model.releases import BundleRelease
from coordinator.model.wording import counted

_CAUSES = {
    "pinned": "the bundle is pinned",
    "waiting": "no run or parse has built and loaded it yet",
    "building": "it is being built",
    "broken": "it cannot be built or loaded",
    "unfetched": "the bundle cannot be fetched",
}


def releases_as_text(bundles: Sequence[BundleRelease]) -> str:
    return "\n\n".join("\n".join(_lines(bundle)) for bundle in bundles) or "no queue is routed to a bundle with commits"


def _lines(bundle: BundleRelease) -> Iterator[str]:
    yield bundle.name
    if bundle.release and bundle.loaded_at:
        pinned = "pinned, " if bundle.is_pinned else ""
        yield f"  release  {short(bundle.release)} ({pinned}built and loaded at {_moment(bundle.loaded_at)})"
    else:
        yield "  release  none yet"
    if bundle.earlier:
        yield f"  earlier  {', '.join(map(short, bundle.earlier))}"
    if bundle.newest:
        ahead = f" ({counted(bundle.commits_behind, 'commit')} ahead)" if bundle.commits_behind else ""
        yield f"  newest   {short(bundle.newest)}{ahead}"
    if bundle.held_back:
        yield f"  held back: {_CAUSES[bundle.held_back.cause]}"
        yield from _indented(bundle.held_back.details)
    for dag in bundle.dags_behind:
        yield f"  Dag `{dag.dag_id}` stays on {short(dag.commit)}"
        yield from _indented(dag.details)


def _indented(details: str) -> list[str]:
    return textwrap.indent(details, "    ").splitlines()


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
