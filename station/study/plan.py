"""The experiments, as lists of arms. An arm is one way of learning, and is run once on every split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from station.errors import InputError
from station.learning.published import GENERATED, NO_TEXTURES, SMALL_CNN, TAPS
from station.learning.recipe import Recipe, load_recipe
from station.study.baselines import BASELINES

BACKBONES = ("alexnet", "resnet50", "densenet121")
TCNNS = tuple(f"{backbone}-tcnn" for backbone in BACKBONES)
ENSEMBLES = ("e1", "e2", "e3", "e4")
EXPERIMENTS = ("networks", "recipes", "baselines", "filters", "taps", "pretraining")
# The filter experiment's arms. The second is the published small CNN, honestly split.
UNFILTERED, FILTERED = f"{SMALL_CNN}-no-copies", SMALL_CNN
UNFILTERED_AT_RANDOM, FILTERED_AT_RANDOM = f"{UNFILTERED}-split-at-random", f"{FILTERED}-split-at-random"
FILTER_ARMS = (UNFILTERED, FILTERED, FILTERED_AT_RANDOM, UNFILTERED_AT_RANDOM)
RECIPE = "recipe "
"""Begins the name of a recipe that stands beside the published ones."""


@dataclass(frozen=True)
class Arm:
    name: str
    experiment: str
    recipe: Recipe | None = None
    """None for a classical baseline."""
    leaky: bool = False
    """Split at random, so that look-alikes and copies fall on both sides. Only the filter experiment does this."""


@dataclass(frozen=True)
class Settings:
    """The defaults are the published protocol."""

    repeats: int = 5
    folds: int | None = None
    seed: int = 0
    experiments: Sequence[str] = EXPERIMENTS
    recipes: Sequence[str] = ("default",)
    """Recipes to put beside the published ones. They are followed as they are written."""
    sizes: Mapping[str, str] = field(default_factory=dict)
    """By network; under "" for all the others."""
    epochs: Mapping[str, int] = field(default_factory=dict)
    freeze: int | None = None
    textures: str = GENERATED
    texture_epochs: int | None = None
    imagenet: bool = True


def tap_arm(backbone: str, tap: str) -> str:
    return f"{backbone}-tcnn" if tap == TAPS[backbone][0] else f"{backbone}-tcnn-{tap}"


def untextured_arm(tcnn: str) -> str:
    return f"{tcnn}-no-textures"


def members_of(ensemble: str) -> list[str]:
    return [member.name for member in load_recipe(ensemble).members]


def plan_arms(settings: Settings) -> list[Arm]:
    """In the order in which they are run."""
    if unknown := sorted(set(settings.experiments) - set(EXPERIMENTS)):
        raise InputError(f"There is no experiment {unknown[0]}. Give one of {', '.join(EXPERIMENTS)}.")
    if unknown := sorted({*settings.sizes, *settings.epochs} - {"", *TAPS}):
        raise InputError(f"There is no published network {unknown[0]}. Give one of {', '.join(TAPS)}.")
    wanted = set(settings.experiments)
    # Both ablations compare against the published TCNNs.
    networks = (*TCNNS, *BACKBONES) if "networks" in wanted else TCNNS if wanted & {"taps", "pretraining"} else ()
    arms = [Arm(name, "networks", published_recipe(name, settings)) for name in networks]
    if "recipes" in wanted:
        own = [load_recipe(name, seed=settings.seed) for name in settings.recipes]
        arms += [Arm(RECIPE + recipe.name, "recipes", recipe) for recipe in own]
    if "baselines" in wanted:
        arms += [Arm(name, "baselines") for name in BASELINES]
    if "filters" in wanted:
        without = Arm(UNFILTERED, "filters", published_recipe(SMALL_CNN, settings, filtered_copies=False))
        copies = Arm(FILTERED, "filters", published_recipe(SMALL_CNN, settings))
        arms += [without, copies, replace(copies, name=FILTERED_AT_RANDOM, leaky=True)]
        arms.append(replace(without, name=UNFILTERED_AT_RANDOM, leaky=True))
    for backbone, tcnn in zip(BACKBONES, TCNNS, strict=True):
        recipe = published_recipe(tcnn, settings)
        for tap in TAPS[backbone][1:] if "taps" in wanted else ():
            members = (recipe.members[0].model_copy(update={"tap": tap}),)
            arms.append(Arm(tap_arm(backbone, tap), "taps", recipe.model_copy(update={"members": members})))
        if "pretraining" in wanted and settings.textures != NO_TEXTURES:
            arms.append(
                Arm(
                    untextured_arm(tcnn), "pretraining", published_recipe(tcnn, replace(settings, textures=NO_TEXTURES))
                )
            )
    if len({arm.name for arm in arms}) < len(arms):
        raise InputError("Two of the recipes have one name. Rename a file, or give each recipe once.")
    return arms


def published_recipe(name: str, settings: Settings, filtered_copies: bool | None = None) -> Recipe:
    network = name.removesuffix("-tcnn")
    recipe = load_recipe(
        name,
        settings.sizes.get(network, settings.sizes.get("")),
        settings.epochs.get(network, settings.epochs.get("")),
        seed=settings.seed,
        freeze=settings.freeze,
        textures=None if network == SMALL_CNN else settings.textures,
        texture_epochs=settings.texture_epochs,
        filtered_copies=filtered_copies,
    )
    assert recipe.published is not None
    return recipe.model_copy(update={"published": recipe.published.model_copy(update={"imagenet": settings.imagenet})})
