"""The settings of a home: nightfill.toml, overridden by NIGHTFILL_<SECTION>__<KEY> variables."""

import json
import os
import tomllib
from pathlib import PurePosixPath
from typing import Any, Literal
from zoneinfo import available_timezones

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator

from nightfill.errors import NightfillError
from nightfill.export_settings import Exports
from nightfill.layouts.input import Input
from nightfill.list_names import BASES, ITEM_LISTS
from nightfill.list_settings import MAX_K, ShopLists
from nightfill.section import Section
from nightfill.storage.address import Address

PREFIX = "NIGHTFILL_"


class Shop(Section):
    timezone: str = "UTC"
    """The zone whose calendar days are the sessions. Times with no zone are read in it."""

    @field_validator("timezone")
    @classmethod
    def _exists(cls, name: str) -> str:
        if name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/London")
        return name


class Database(Section):
    url: SecretStr | None = None
    """A postgresql:// address. Unset: a private cluster inside the home, which must then be on a disk."""


class Spark(Section):
    master: str | None = None
    """A cluster whose workers share the home, such as spark://host:7077, sc://host or yarn. Unset: local."""
    memory: str = Field("3g", pattern=r"^\d+[mg]$")
    """Heap size of the driver and of each executor. A Spark Connect server sets its own."""
    options: dict[str, str | int | float | bool] = {}
    """More of Spark's own options, with their names in quotes: { "spark.executor.cores" = 4 }."""
    wait_seconds: int = Field(300, ge=1)
    """How long a cluster may take to run a step's first task, before the step fails."""

    @field_validator("options", mode="before")
    @classmethod
    def _are_flat(cls, options: Any) -> Any:
        if isinstance(options, dict) and any(isinstance(value, dict) for value in options.values()):
            raise ValueError('put each name in quotes, as in "spark.executor.cores" = 4')
        return options

    @property
    def is_connect(self) -> bool:
        return self.address.startswith("sc://")

    @property
    def address(self) -> str:
        """The master without Spark Connect's parameters, which may hold a token."""
        return (self.master or "local[*]").partition(";")[0].removesuffix("/")


class Compute(Section):
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where the networks run: auto (CUDA when present), cpu or cuda."""
    panel_events: int = Field(10_000_000, ge=1000)
    """About the most events that features and training hold in memory. Above it they sample the shoppers."""


class Schedule(Section):
    nightly: str = "0 2 * * *"
    """When Airflow runs the night for the day before, as cron in shop time."""
    weekly: str = "0 4 * * 0"
    """When Airflow retrains, as cron in shop time."""
    wait_minutes: int = Field(120, ge=0, le=1200)
    """How long the nightly DAG waits for the day's delivery before it goes on without it."""
    alert_emails: tuple[str, ...] = ()
    """Who gets an email when a task fails or a delivery is missing, by Airflow's smtp_default connection."""
    command: tuple[str, ...] = ()
    """The words that start Nightfill in another environment or image, for the tasks. Empty: Airflow's own."""


class Train(Section):
    recipe: Literal["default", "paper"] = "default"
    """default, or paper for the paper's sizes, masking and loss, with no features."""
    seed: int = Field(0, ge=0, lt=2**32)
    """On one CPU machine, the same seed and events give the same bundle."""
    max_epochs: int | None = Field(None, ge=1)
    """The most passes that each network makes over the events. Unset: the recipe's."""
    title_model: str | None = None
    """Pretrained title vectors, by their name on the model hub or their folder. Needs the extra `titles`."""


class Enrich(Section):
    fills_per_gap: int = Field(1, ge=0, le=100)
    """How many purchases to infer in each gap."""
    min_confidence: float = Field(0, ge=0, le=1)
    """Fills below this confidence are left out."""
    share_elsewhere: float = Field(0.2, ge=0, lt=1)
    """The share of your shoppers' trips that go to other shops. No log can tell it, so give your estimate."""


class Recommend(Section):
    k: int = Field(10, ge=1, le=MAX_K)
    """The length of each built-in list."""
    max_alike: int = Field(2, ge=1, le=10)
    """The most near-copies, by their titles, among ten items of a list. At 10 there is no limit."""
    repeats: Literal["auto", "never"] = "auto"
    """auto suggests items already bought only if the shop's customers rebuy; never does not."""
    active_days: int | None = Field(None, ge=1)
    """Only shoppers seen in this many days get a list. Unset: every shopper."""


class Experiment(Section):
    holdout: float = Field(0, ge=0, le=0.5)
    """The share of shoppers who get plain best sellers, so that the lists' worth can be measured."""
    name: str = Field("holdout", pattern=r"^[\w.-]{1,64}$")
    """A new name starts a new experiment, with new groups."""


class Prune(Section):
    keep_bundles: int = Field(4, ge=1)
    """How many of the newest promoted bundles stay, to roll back to. The current one always does."""
    keep_days: int = Field(90, ge=1)
    """How long run records, reports and the local Airflow's logs stay."""


class Serve(Section):
    token: SecretStr | None = None
    """The bearer token that the HTTP API asks for. Unset: it listens on loopback only."""


class Settings(Section):
    lists: ShopLists = ()
    shop: Shop = Shop()
    input: Input = Input()
    database: Database = Database()
    spark: Spark = Spark()
    compute: Compute = Compute()
    schedule: Schedule = Schedule()
    train: Train = Train()
    enrich: Enrich = Enrich()
    recommend: Recommend = Recommend()
    experiment: Experiment = Experiment()
    prune: Prune = Prune()
    serve: Serve = Serve()
    exports: Exports = ()

    @field_validator("exports")
    @classmethod
    def _name_lists(cls, exports: Exports, earlier: ValidationInfo) -> Exports:
        names = [*BASES, *(own.name for own in earlier.data.get("lists", ())), *ITEM_LISTS]
        for export in exports:
            if export.list and export.list not in names:
                raise ValueError(f"{export.to} asks for {export.list}, but the lists are {', '.join(names)}")
        return exports

    @field_validator("exports")
    @classmethod
    def _are_not_read_back(cls, exports: Exports, earlier: ValidationInfo) -> Exports:
        given = earlier.data.get("input", Input())
        for export in exports:
            name = PurePosixPath(export.name_in_home or "/")
            if export.name_in_home and any(map(name.is_relative_to, (given.inbox, given.catalog_folder))):
                raise ValueError(f"{export.to} would be written to {name}, which the next night would load")
        return exports


def load_settings(path: Address, literal_ids: bool = False) -> Settings:
    try:
        values = written_settings(path)
        _override_from_environment(values)
    except ValueError as error:
        raise NightfillError(f"Cannot read the settings in {path} or the environment: {error}.") from None
    if literal_ids and isinstance(values.setdefault("input", {}), dict):
        values["input"].setdefault("ids", "literal")
    return validate_settings(values)


def written_settings(path: Address) -> dict[str, Any]:
    with path.open("rb") as file:
        return tomllib.loads(file.read().decode("utf-8-sig"))


def validate_settings(values: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = _setting_name(values, problem["loc"])
        cause = "is unknown" if problem["type"] == "extra_forbidden" else f"is wrong ({problem['msg']})"
        raise NightfillError(
            f"The setting {name} {cause}. Correct it in nightfill.toml or its {PREFIX} variable."
        ) from None


def _setting_name(values: Any, place: tuple[int | str, ...]) -> str:
    """An entry of a list of tables goes by its own name, where it has one."""
    names = []
    for key in place:
        try:
            values = values[key]
        except LookupError, TypeError:
            values = None
        names.append(values.get("name", key) if isinstance(key, int) and isinstance(values, dict) else key)
    return ".".join(map(str, names))


def _override_from_environment(values: dict[str, Any]) -> None:
    for name, text in os.environ.items():
        if name.startswith(PREFIX) and "__" in name and text:
            *sections, key = name.removeprefix(PREFIX).lower().split("__")
            table = values
            for section in sections:
                table = table.setdefault(section, {})
            table[key] = json.loads(text) if text.startswith(("[", "{")) else text
