"""How much input the coordinator takes. Each field has a setting of the same name."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Limits:
    max_value_bytes: int = 64 * MIB
    max_file_bytes: int = 16 * MIB
    max_nesting: int = 100
    max_yaml_nodes: int = 1_000_000
    max_trigger_depth: int = 20
    """The runs in one chain, each started by the one before. It ends a ring of triggers or assets."""
    max_triggered_runs: int = 2000
    """The runs that one run may lead to, directly or not."""
    max_backfill_runs: int = 1000
    max_build_bytes: int = 4096 * MIB
    """An entry of the build store, packed or unpacked."""
    build_timeout: float = 1800.0
    max_map_length: int = 1024
    dagbag_import_timeout: float = 30.0

    @staticmethod
    def section(name: str) -> str:
        """The section of airflow.cfg that sets a limit. Airflow has two of them already."""
        return "core" if name in ("max_map_length", "dagbag_import_timeout") else "coordinator"

    def cite(self, name: str) -> str:
        """A limit as messages name it."""
        return f"`[{self.section(name)}] {name}` ({getattr(self, name):,})"
