"""A project's classes. Each has an id that outlives its names."""

from typing import NewType

ClassId = NewType("ClassId", int)
NONE_OF_THESE = "other"
"""The name of the class that holds whatever belongs to no other: a grab bag, not one more tight class."""


class Classes:
    """Ids count from 1 in the order of creation, so replaying a journal always gives the same ones.

    The journal and all files name classes as they were called at the time, so that people can read them.
    """

    def __init__(self) -> None:
        self._names: dict[ClassId, str] = {}
        self._ids: dict[str, ClassId] = {}
        self._retired: dict[ClassId, tuple[str, int]] = {}
        """The last name and place of each class that was merged away or deleted."""
        self._merged_into: dict[ClassId, ClassId] = {}
        self._former: dict[str, ClassId] = {}
        self._descriptions: dict[ClassId, str] = {}
        self._keys: dict[ClassId, str] = {}

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._ids

    @property
    def ids(self) -> list[ClassId]:
        return list(self._names)

    @property
    def names(self) -> list[str]:
        return list(self._names.values())

    @property
    def former(self) -> dict[str, str]:
        """Today's name for each name that was given up in a rename or a merge."""
        return {name: self.name(class_id) for name, class_id in self._former.items() if self.heir(class_id)}

    @property
    def none_of_these(self) -> ClassId | None:
        return next((each for each, name in self._names.items() if name.casefold() == NONE_OF_THESE), None)

    def id(self, name: str) -> ClassId:
        return self._ids[name]

    def last_id(self, name: str) -> ClassId:
        """Also for a class that was deleted while a model was learning it."""
        retired = (each for each, (last, _) in reversed(self._retired.items()) if last == name)
        return self._ids.get(name) or next(retired, None) or self.id(name)

    def name(self, class_id: ClassId) -> str:
        """A class that was merged goes by the name of the one that took it in, a deleted one by its last."""
        today = self.today(class_id)
        return self._names.get(today) or self._retired[today][0]

    def exists(self, class_id: ClassId) -> bool:
        return class_id in self._names

    def heir(self, class_id: ClassId | None) -> ClassId | None:
        """The class that a label of this one means today. None if it was deleted."""
        return self.today(class_id) if class_id and self.exists(self.today(class_id)) else None

    def key(self, class_id: ClassId) -> str:
        """The one that the user has assigned. Empty by default."""
        return self._keys.get(class_id, "")

    def assign_key(self, name: str, key: str) -> None:
        self._keys[self._ids[name]] = key

    def description(self, class_id: ClassId) -> str:
        """What the class's images show, where its name does not say. Empty by default."""
        return self._descriptions.get(class_id, "")

    def describe(self, name: str, description: str) -> None:
        self._descriptions[self._ids[name]] = description

    def today(self, class_id: ClassId) -> ClassId:
        while class_id in self._merged_into:
            class_id = self._merged_into[class_id]
        return class_id

    def add(self, name: str) -> None:
        """Adding a class that was merged away takes the merge back, as far as its name goes."""
        if name in self._ids:
            return
        class_id = ClassId(len(self._names) + len(self._retired) + 1)
        self._names[class_id], self._ids[name] = name, class_id
        if self._former.get(name) in self._merged_into:
            del self._former[name]

    def rename(self, old: str, new: str) -> None:
        class_id = self._ids.pop(old)
        self._names[class_id], self._ids[new] = new, class_id
        self._former.setdefault(old, class_id)

    def merge(self, name: str, into: str) -> None:
        class_id = self.delete(name)
        self._merged_into[class_id] = self._ids[into]
        self._former.setdefault(name, class_id)

    def delete(self, name: str) -> ClassId:
        class_id = self._ids.pop(name)
        self._retired[class_id] = name, self.ids.index(class_id)
        del self._names[class_id]
        return class_id

    def restore(self, class_id: ClassId, name: str) -> None:
        _, place = self._retired.pop(class_id)
        self._merged_into.pop(class_id, None)
        if self._former.get(name) == class_id:
            del self._former[name]
        self._names[class_id], self._ids[name] = name, class_id
        self.move(name, place)

    def move(self, name: str, place: int) -> None:
        order = [each for each in self._names if each != self._ids[name]]
        order.insert(place, self._ids[name])
        self._names = {each: self._names[each] for each in order}
