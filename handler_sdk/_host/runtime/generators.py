"""Gives each forked worker random numbers of its own, from the generators that importing made without a seed."""

import gc
import os
import pickle
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

from handler_sdk._host.runtime.patches import Patches

_LEAST_ENTROPY_BYTES = 8
"""A shorter draw could equal a seed that someone wrote by hand."""
_GLOBAL: random.Random = random._inst


class Generators:
    """Watches how generators are seeded, from its creation until `stop`."""

    def __init__(self) -> None:
        self.file = ""
        """The file that is being imported."""
        self._unseeded = weakref.WeakValueDictionary({id(_GLOBAL): _GLOBAL})
        self._unseeded_states: set[int] = set()
        self._global_state: tuple[Any, ...] | None = None
        self._entropy: dict[int, str] = {}
        """Each number drawn from the operating system, with the file that drew it."""
        self._to_reseed: list[random.Random] = []
        self._sequences: list[Any] = []
        self._bit_generators: list[Any] = []
        self._patches = Patches()
        self._watch_method("seed", self._note_seed)
        self._watch_method("getstate", self._note_getstate)
        self._watch_method("setstate", self._note_setstate)
        self._watch_entropy()

    def stop(self) -> None:
        self._patches.undo()

    def survey(self) -> dict[str, str]:
        """Find what `refresh` must change. Returns the files whose generators it cannot, with the reason."""
        self._global_state = None if id(_GLOBAL) in self._unseeded else _GLOBAL.getstate()
        self._to_reseed = [generator for generator in self._unseeded.values() if generator is not _GLOBAL]
        numpy = sys.modules.get("numpy.random")
        if numpy is None:
            return {}
        numpys_own = numpy.mtrand._rand._bit_generator
        if self._entropy.keys() <= {getattr(numpys_own._seed_seq, "entropy", None)}:
            return {}
        kinds = (numpy.SeedSequence, numpy.BitGenerator)
        found = [one for one in gc.get_objects() if issubclass(type(one), kinds)]
        self._sequences = [
            one for one in found if isinstance(one, numpy.SeedSequence) and self._origin(one) is not None
        ]
        self._bit_generators, hazards = [], {}
        for one in found:
            if not isinstance(one, numpy.BitGenerator) or one is numpys_own:
                continue
            if (file := self._origin(one._seed_seq)) is None:
                continue
            if _is_untouched(one):
                self._bit_generators.append(one)
            else:
                # It may have been drawn from, or given a fixed state as `jumped` does. Only an import can tell.
                hazards[file] = "uses a numpy generator that was made without a seed"
        return hazards

    def refresh(self) -> None:
        """Call in each new worker. Python itself has already reseeded its global generator."""
        if self._global_state:
            _GLOBAL.setstate(self._global_state)
        for generator in self._to_reseed:
            random.Random.seed(generator)
        numpy = sys.modules.get("numpy.random")
        if numpy and numpy.mtrand._rand._bit_generator._seed_seq is not None:
            numpy.seed()
        # Sequences that were spawned from one another stay related.
        entropy = {sequence.entropy: int.from_bytes(os.urandom(16)) for sequence in self._sequences}
        for sequence in self._sequences:
            sequence.__init__(**sequence.state | {"entropy": entropy[sequence.entropy]})
        for generator in self._bit_generators:
            generator.state = type(generator)(generator._seed_seq).state

    def _origin(self, sequence: object) -> str | None:
        """The file that drew a `SeedSequence`'s entropy from the operating system. None if it was given a seed."""
        entropy = getattr(sequence, "entropy", None)
        return self._entropy.get(entropy) if isinstance(entropy, int) else None

    def _note_seed(self, result: None, generator: random.Random, a: Any = None, version: int = 2) -> None:
        self._mark(generator, is_unseeded=a is None or (isinstance(a, int) and a in self._entropy))

    def _note_getstate(self, state: tuple[Any, ...], generator: random.Random) -> None:
        """A copy of a generator, or one whose state is put back after some seeded work, has no seed either."""
        if id(generator) in self._unseeded:
            self._unseeded_states.add(hash(state[1]))

    def _note_setstate(self, result: None, generator: random.Random, state: tuple[Any, ...]) -> None:
        self._mark(generator, is_unseeded=hash(tuple(state[1])) in self._unseeded_states)

    def _mark(self, generator: random.Random, *, is_unseeded: bool) -> None:
        if is_unseeded:
            self._unseeded[id(generator)] = generator
        else:
            self._unseeded.pop(id(generator), None)

    def _watch_method(self, name: str, note: Callable[..., None]) -> None:
        method = getattr(random.Random, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            note(result, *args, **kwargs)
            return result

        self._patches.replace(random.Random, name, watched)
        self._patches.replace(random, name, getattr(_GLOBAL, name))

    def _watch_entropy(self) -> None:
        """numpy gets its entropy from `secrets`, and that from here."""
        draw = random._urandom  # type: ignore[attr-defined]

        def watched(size: int) -> bytes:
            data: bytes = draw(size)
            if size >= _LEAST_ENTROPY_BYTES:
                self._entropy[int.from_bytes(data)] = self.file
            return data

        self._patches.replace(random, "_urandom", watched)


def _is_untouched(generator: Any) -> bool:
    return pickle.dumps(generator.state) == pickle.dumps(type(generator)(generator._seed_seq).state)
