"""The settings that make an identification recipe."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from phreatic.tables.settings import Settings

Chance = Annotated[float, Field(ge=0, le=1)]


class Recipe(Settings):
    """The inputs, how the Elman networks are trained, what the GA searches, and what is blended in."""

    #: Members of `members.MEMBERS` and their weights before cross-validation has had its say.
    blend: dict[str, PositiveFloat] = {"elman": 1, "extra_trees": 1, "discriminant": 1}
    #: Standardised log meq/L and shares, or mg/L scaled to [0, 1].
    inputs: Literal["chemical", "min_max"] = "chemical"
    #: Adam on penalised cross-entropy, or Levenberg-Marquardt on squared errors.
    training: Literal["adam", "marquardt"] = "adam"
    #: Sizes to try; by default sqrt(inputs + outputs) + 1 to 10.
    hidden: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = (12, 24, 40)
    #: By default they grow with the number of samples.
    epochs: PositiveInt | None = None
    #: Inputs, weight decay and a start, judged on held-out folds; or every initial weight, by a short run's error.
    genes: Literal["settings", "weights"] = "settings"
    fitness_epochs: PositiveInt = 10  # the length of that short run
    population: Annotated[int, Field(ge=4)] = 16
    generations: PositiveInt = 6
    gap: Chance = 0.75
    crossover: Chance = 0.8
    mutation: Chance = 0.06
    pressure: PositiveFloat = 20  # Roulette shares are fitness to this power.
    goal: Annotated[float, Field(ge=0)] = 1e-10
    members: PositiveInt = 8
    #: Whether a run registers a refit on all samples, and how often it repeats its five-fold cross-validation.
    refit: bool = True
    repeats: PositiveInt = 2


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        blend={"elman": 1},
        inputs="min_max",
        training="marquardt",
        hidden=None,
        epochs=1000,
        genes="weights",
        population=50,
        generations=50,
        gap=0.95,
        mutation=0.1,
        pressure=1,
        members=1,
        refit=False,
        repeats=1,
    ),
}
