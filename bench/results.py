"""The results file, which is written again after each row so that a run can be resumed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.rows import Row, Target
from bench.system import BenchError, write_json


class Results:
    def __init__(self, path: Path, machine: dict[str, Any]) -> None:
        self.path = path
        self.machine = machine
        self.peer_settings: dict[str, dict[str, Any]] = {}
        self.rows: dict[str, list[Row]] = {}
        # What each entry of `rows` was measured with.
        self.setups: dict[str, object] = {}
        if path.exists():
            try:
                self._load(json.loads(path.read_bytes()))
            except (ValueError, KeyError, TypeError) as error:
                raise BenchError(f"{path} is not a results file of this benchmark") from error

    def _load(self, saved: dict[str, Any]) -> None:
        if saved["machine"] != self.machine:
            raise BenchError(f"{self.path} is from another machine or other cores")
        self.peer_settings = saved["peer_settings"]
        self.setups = saved["setups"]
        for key, rows in saved["rows"].items():
            self.rows[key] = [
                Row(**row | {"targets": [Target(**target) for target in row["targets"]]})
                for row in rows
            ]

    def has(self, key: str, setup: object) -> bool:
        return self.setups.get(key) == setup

    def add(self, key: str, setup: object, rows: list[Row]) -> None:
        self.setups[key] = setup
        self.rows[key] = rows
        self.save()

    def save(self) -> None:
        rows = {key: [asdict(row) for row in rows] for key, rows in self.rows.items()}
        parts = {"machine": self.machine, "peer_settings": self.peer_settings}
        write_json(self.path, parts | {"setups": self.setups, "rows": rows})
