"""What the routes for traffic and experiments answer."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from imcat.service.schemas.answers import Arm


class ItemFigures(BaseModel):
    shown: int = Field(description="Items in the answers.")
    clicks: int = Field(description="Those of them that led to a click.")
    item_click_through: float | None
    interactions: dict[str, int] = Field(description="All that were credited, by type.")


class Figures(ItemFigures):
    answers: int
    clicked: int = Field(description="Answers that led to at least one click.")
    click_through: float | None


class DayFigures(Figures):
    day: date


class ModelFigures(Figures):
    model: str


class PlacementFigures(Figures):
    placement: str


class IntentFigures(ItemFigures):
    intent: int | None


class Traffic(BaseModel):
    total: Figures
    days: list[DayFigures]
    models: list[ModelFigures]
    placements: list[PlacementFigures]
    intents: list[IntentFigures]


class Experiment(BaseModel):
    experiment: int
    control: str
    treatment: str
    share: float
    started: datetime
    ended: datetime | None


class Experiments(BaseModel):
    experiments: list[Experiment]


class ArmFigures(BaseModel):
    arm: Arm
    serves: str
    users: int
    answers: int
    clicked: int
    click_through: float | None = Field(description="The mean, over users, of each one's own.")
    users_clicking: float | None = Field(description="The share of the users who clicked at all.")


class Difference(BaseModel):
    """The treatment's figure less the control's, and its 95% interval."""

    value: float
    low: float
    high: float


class Results(Experiment):
    arms: list[ArmFigures]
    click_through: Difference | None
    users_clicking: Difference | None
    verdict: Literal["too early", "unclear", "control", "treatment"] = Field(
        description="The arm with the higher click-through, if that is clear."
    )
