"""What is checked, and at which bounds."""

from typing import NamedTuple

from steps import Bounds


class Search(NamedTuple):
    """Safety must hold in every state."""

    bounds: Bounds
    defines: tuple[str, ...] = ()


class Goal(NamedTuple):
    """A state of spec/goals.pml that must be reached."""

    name: str
    search: Search


class Mutation(NamedTuple):
    """A broken rule, which must break safety, and the inputs whose handling it changes."""

    name: str
    search: Search
    inputs: tuple[str, ...]


class Plan(NamedTuple):
    """Each goal and mutation repeats a search of the same plan, with that one change."""

    searches: tuple[Search, ...]
    goals: tuple[Goal, ...]
    mutations: tuple[Mutation, ...]
    walks: int


LEAN = ("ONLY_REPORTED_STABLES",)
TWO_VIEWS = Search(Bounds(views=2, slots=1))
TWO_EPOCHS = Search(Bounds(views=2, slots=1, later_slots=1))
LONG_EPOCHS = Search(Bounds(views=1, slots=2, later_slots=2))
THREE_VIEWS = Search(Bounds(views=3, slots=1), LEAN)
TWO_OF_EACH = Search(Bounds(views=2, slots=2, later_slots=1), LEAN)

CERTIFIED = ("Prepared", "Execute", "NewView", "StableP", "StableC", "Import", "Advance")

QUICK = Plan(
    searches=(TWO_VIEWS, TWO_EPOCHS),
    goals=(
        Goal("COMMIT", TWO_VIEWS),
        Goal("CARRIED_OVER", TWO_VIEWS),
        Goal("STABLE_CHECKPOINT", TWO_VIEWS),
        Goal("SECOND_EPOCH", TWO_EPOCHS),
    ),
    mutations=(
        Mutation("LOW_QUORUM", TWO_VIEWS, CERTIFIED),
        Mutation("PRIMARY_TWICE", TWO_VIEWS, ("Prepared", "NewView")),
    ),
    walks=3,
)

FULL = Plan(
    searches=(*QUICK.searches, LONG_EPOCHS, THREE_VIEWS, TWO_OF_EACH),
    goals=(*QUICK.goals, Goal("NO_OP_IN_GAP", TWO_OF_EACH)),
    mutations=(
        *QUICK.mutations,
        Mutation("COMMIT_BELOW_VIEW", TWO_VIEWS, ("Prepared",)),
        Mutation("FORGET_PREPARED", TWO_VIEWS, ("NewView",)),
        Mutation("LOWEST_PREPARED", THREE_VIEWS, ("NewView",)),
        Mutation("FORGET_CHECKPOINT", TWO_VIEWS, ("NewView",)),
        Mutation("RUN_PAST_REPLACE", LONG_EPOCHS, ("Execute",)),
        Mutation("ANY_ROSTER", LONG_EPOCHS, ("Execute", "StableP", "StableC", "Import")),
    ),
    walks=24,
)

# Seeds take these in turn. Six slots reach past the first window.
WALKS = (
    Bounds(views=4, slots=6),
    Bounds(views=4, slots=3, later_slots=3),
    Bounds(views=3, slots=4, later_slots=4, interval=2),
)

# The replays must compare each of these at least once, or the walks have stopped getting far.
OUTCOMES = {
    "Propose": "Taken WrongView WrongSlot AlreadyVoted NotPrimary",
    "PrePrepare": "Taken WrongView WrongSlot AlreadyVoted NotPrimary BadSigner",
    "StableP": "Taken Stale Malformed BadSigner",
    "NewView": "Taken WrongView BadViewChange",
    "Prepared": "Taken WrongView WrongSlot AlreadyVoted Malformed BadSigner",
    "StableC": "Taken Stale Malformed BadSigner",
    "Timeout": "Taken WrongView",
    "Execute": "Taken WrongPhase WrongSlot Malformed BadSigner WrongDigest",
    "Import": "Taken Stale Malformed BadSigner",
    "Advance": "Taken Malformed BadSigner WrongDigest",
    "Roster": "Taken Stale",
}
