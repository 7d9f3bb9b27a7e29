from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A group of settings. A field's docstring becomes its comment in a new nightfill.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
