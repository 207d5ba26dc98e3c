"""Where a plan stands in a dataset: which units and steps are done."""

import pkgutil
from collections.abc import Sequence
from typing import Any

import msgspec

from crawlmill.assets.pins import Asset, load_pinned
from crawlmill.engine.records import FORMAT, Marker, Plan, Seal, Step, StoredFile, checksum, fingerprint, load, save
from crawlmill.errors import DatasetError, NotFound
from crawlmill.storage import Store

CURRENT = "dataset.json"


class _Current(msgspec.Struct):
    plan: str
    format: int = FORMAT


class State:
    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan, self.plan_id = store, plan, plan.id
        self.steps = {step.name: step for step in plan.steps}
        self._seals: dict[str, Seal] = {}

    @classmethod
    def open(cls, store: Store, plan_id: str | None = None) -> "State":
        """The state of one plan, by default the latest."""
        if not (plan_id := plan_id or cls.current_plan_id(store)):
            raise DatasetError(f"{store.uri} is not a dataset: it has no {CURRENT}. A dataset is OUT/NAME.")
        return cls(store, load(store, f"plans/{plan_id}/plan.json", Plan))

    @staticmethod
    def current_plan_id(store: Store) -> str | None:
        try:
            return load(store, CURRENT, _Current).plan
        except NotFound:
            return None

    def make_current(self) -> None:
        save(self.store, f"plans/{self.plan_id}/plan.json", self.plan)
        save(self.store, CURRENT, _Current(self.plan_id))

    def key(self, step: Step) -> str:
        """A fingerprint of all that a step's result depends on."""
        assets = {name: pin.sha256 for name, pin in step.assets.items()}
        return fingerprint([step.name, step.version, step.settings, assets, [self.seal(n).digest for n in step.needs]])

    def unit_count(self, step: Step) -> int:
        return int(pkgutil.resolve_name(step.count)(Inputs(self, step))) if step.count else 1

    def folders(self, step: Step, indices: Sequence[int]) -> list[str]:
        """Where each unit keeps its outputs and its marker."""
        if step.identify:
            identify, inputs = pkgutil.resolve_name(step.identify), Inputs(self, step)
            names = self.store.map(lambda index: fingerprint(identify(inputs, index)), indices)
        else:
            names = [f"{index:05}" for index in indices]
        key = self.key(step)
        return [f"work/{step.name}/{key}/{name}" for name in names]

    def marker(self, folder: str) -> Marker | None:
        """A unit's marker, if it has one and all its outputs are there."""
        try:
            marker = load(self.store, f"{folder}/marker.json", Marker)
        except NotFound:
            return None
        sizes = self.store.sizes(folder)
        # A unit may also list files outside its folder; one listing of their common root covers those.
        for root in {"/".join(file.path.split("/")[:2]) for file in marker.files.values() if file.path not in sizes}:
            if not folder.startswith(f"{root}/"):
                sizes |= self.store.sizes(root)
        return marker if all(sizes.get(file.path) == file.size for file in marker.files.values()) else None

    def survey(self, step: Step, indices: Sequence[int]) -> tuple[dict[int, Marker], dict[int, str]]:
        """The markers of those units that are done, and the folders of those that are not."""
        folders = self.folders(step, indices)
        found = list(zip(indices, folders, self.store.map(self.marker, folders), strict=True))
        return {i: marker for i, _, marker in found if marker}, {i: folder for i, folder, marker in found if not marker}

    def seal(self, name: str) -> Seal:
        if name not in self._seals:
            self._seals[name] = load(self.store, self._seal_path(name), Seal)
        return self._seals[name]

    def write_seal(self, step: Step, markers: list[Marker]) -> None:
        results = [([(n, f.checksum, f.release_path) for n, f in m.files.items()], m.tallies, m.notes) for m in markers]
        self._seals[step.name] = Seal(key=self.key(step), digest=fingerprint(results), markers=markers)
        save(self.store, self._seal_path(step.name), self._seals[step.name])

    def break_seal(self, step: Step) -> None:
        self._seals.pop(step.name, None)
        self.store.delete(self._seal_path(step.name))

    def finished_steps(self) -> list[Step]:
        """The leading steps whose seals are there and follow from one another."""
        finished = []
        for step in self.plan.steps:
            try:
                if self.seal(step.name).key != self.key(step):
                    break
            except NotFound:
                break
            finished.append(step)
        return finished

    def _seal_path(self, name: str) -> str:
        return f"plans/{self.plan_id}/{name}.json"


def damaged(store: Store, file: StoredFile) -> DatasetError:
    return DatasetError(
        f"{store.address(file.path)} does not match its checksum. Delete it and run again to rebuild it."
    )


def read_checked(store: Store, file: StoredFile) -> bytes:
    data = store.read(file.path)
    if checksum(data) != file.checksum:
        raise damaged(store, file)
    return data


class Inputs:
    """All that a step's functions can see, which is what its key covers."""

    def __init__(self, state: State, step: Step) -> None:
        self._state, self.step = state, step
        self.store, self.settings = state.store, step.settings

    @property
    def sources(self) -> dict[str, Any]:
        assert self.step.identify, "outside inputs must be part of a unit's identity"
        return self._state.plan.sources

    def markers(self, step: str) -> list[Marker]:
        assert step in self.step.needs, f"{self.step.name} does not declare that it needs {step}"
        return self._state.seal(step).markers

    def notes(self, step: str) -> dict[str, Any]:
        """The notes of a step that has one unit."""
        return self.markers(step)[0].notes

    def published(self, *steps: str) -> dict[str, StoredFile]:
        """The outputs of some steps that belong in a release, by their paths there."""
        files = (file for step in steps for marker in self.markers(step) for file in marker.files.values())
        return {file.release_path: file for file in files if file.release_path}

    def asset(self, name: str) -> Asset:
        return load_pinned(self.step.assets[name])

    def read(self, file: StoredFile) -> bytes:
        return read_checked(self.store, file)
