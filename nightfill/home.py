"""One installation's folder, on a disk or in a bucket."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from nightfill.errors import Damaged, NightfillError, Refused
from nightfill.settings import Settings, load_settings
from nightfill.storage.address import Address, parse_address
from nightfill.storage.commit import Commit
from nightfill.storage.lake import Lake
from nightfill.storage.moved import refuse_if_moved
from nightfill.storage.registry import Registry
from nightfill.storage.store import Store

SETTINGS_FILE = "nightfill.toml"


def locate(folder: str | Address | None = None) -> Address:
    return parse_address(folder or os.environ.get("NIGHTFILL_HOME", ".")).resolve()


@dataclass(frozen=True)
class Home:
    root: Address
    settings: Settings

    @classmethod
    def open(cls, folder: str | Address | None = None, even_if_moved: bool = False) -> Self:
        root = locate(folder)
        if not (root / SETTINGS_FILE).is_file():
            raise NightfillError(f"{root} has no {SETTINGS_FILE}. Run `nightfill init`, or pass --home.")
        if not even_if_moved:
            refuse_if_moved(Store(root))
        literal_ids = False
        with suppress(Damaged):  # which the next step reports
            literal_ids = Commit.load(Store(root)).literal_ids
        return cls(root, load_settings(root / SETTINGS_FILE, literal_ids))

    @cached_property
    def inbox(self) -> Address:
        return self.address_of(self.settings.input.inbox)

    @cached_property
    def catalog(self) -> Address:
        return self.address_of(self.settings.input.catalog_folder)

    @property
    def local_folder(self) -> Path:
        """For what needs a disk, such as the local Airflow."""
        if isinstance(self.root, Path):
            return self.root
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return state / "nightfill" / hashlib.sha256(str(self.root).encode()).hexdigest()[:16]

    def address_of(self, folder: str) -> Address:
        """Of a folder that a setting names: from the home, or absolute, or in a bucket."""
        address = parse_address(folder)
        return self.root / folder if isinstance(address, Path) and not address.is_absolute() else address

    @cached_property
    def store(self) -> Store:
        return Store(self.root)

    @property
    def lake(self) -> Lake:
        return Lake(self.store)

    @property
    def registry(self) -> Registry:
        return Registry(self.store, "bundles")

    @property
    def cart_registry(self) -> Registry:
        return Registry(self.store, "cart_bundles")

    @property
    def registries(self) -> dict[str, Registry]:
        return {"next_item": self.registry, "cart": self.cart_registry}

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.settings.shop.timezone)).date()

    def day_to_run(self, day: date | None) -> date:
        """The given day, else yesterday in the shop's zone."""
        if day and day > self.today():
            raise Refused(f"{day} is in the future. Give a day up to {self.today()}.")
        return day or self.today() - timedelta(days=1)
