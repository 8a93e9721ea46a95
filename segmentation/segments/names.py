"""Plain names that follow from the profiles, and never contradict them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from segmentation.segments.profiles import Profile


@dataclass(frozen=True)
class Standing:
    """A segment's typical customer beside everyone's. `slack` above 1 eases every test."""

    own: Profile
    everyone: Profile
    span: int
    is_top: bool  # no segment has a higher mean spend
    slack: float = 1.0

    @property
    def _recent_days(self) -> float:
        return min(max(self.everyone.recency.median, 14), max(self.span / 4, 7))

    @property
    def recent(self) -> bool:
        return self.own.recency.median <= self._recent_days * self.slack

    @property
    def away(self) -> bool:
        return self.own.recency.median > self._recent_days / self.slack

    @property
    def long_gone(self) -> bool:
        usual = min(self.everyone.recency.median, self.span / 2)
        return self.own.recency.median * self.slack > max(60, self.span / 3, usual)

    @property
    def newcomer(self) -> bool:
        return self.own.tenure.median <= min(90, self.span / 3) * self.slack

    @property
    def frequent(self) -> bool:
        usual = self.everyone.frequency.median
        return self.own.frequency.median * self.slack >= max(usual, min(3, usual + 1))

    @property
    def few_orders(self) -> bool:
        return self.own.frequency.median <= 2 * self.slack

    def spends(self, times: float) -> bool:
        return self.own.monetary.median * self.slack > max(times * self.everyone.monetary.median, 0)


class Kind(NamedTuple):
    holds: Callable[[Standing], bool]
    campaign: str


# A segment is of the first kind that holds for it.
KINDS = {
    "Champions": Kind(
        lambda s: s.recent and s.frequent and s.spends(1) and s.is_top,
        "Keep them close: early access, a personal thank-you and a referral offer. "
        "Save your discounts for others.",
    ),
    "Loyal": Kind(
        lambda s: s.recent and s.frequent and s.spends(1),
        "Grow the basket: recommend what goes with their usual purchases, and invite them to a "
        "loyalty scheme.",
    ),
    "New": Kind(
        lambda s: s.recent and s.newcomer and s.few_orders,
        "Win the next order: a short welcome series, with an offer that expires in a few weeks.",
    ),
    "Big spenders": Kind(
        lambda s: s.recent and s.spends(2),
        "Give them a reason to come more often: premium lines, and news of restocks and launches.",
    ),
    "Occasional": Kind(
        lambda s: s.recent and s.few_orders,
        "Build a habit while they remember you: a reminder timed to their last purchase, and a "
        "small reward for the next.",
    ),
    "Regulars": Kind(
        lambda s: s.recent,
        "Raise the order value: bundles, or free delivery just above what they usually spend.",
    ),
    "Lapsed": Kind(
        lambda s: s.long_gone and s.spends(1),
        "They were worth having: try one strong comeback offer, and ask why they left.",
    ),
    "Lost": Kind(
        lambda s: s.long_gone,
        "Spend little: one last low-cost email, then leave them out of paid campaigns.",
    ),
    "At risk": Kind(
        lambda s: s.away and s.spends(1),
        "Reach them now, before they are gone: a personal message and a win-back offer on what "
        "they used to buy.",
    ),
    "Cooling off": Kind(
        lambda s: s.away,
        "A light nudge: what is new since their last visit, with a modest time-limited offer.",
    ),
}

# For segments of one kind: the words for the highest, the middle and the lowest.
_QUALIFIERS = {
    "monetary": ("higher spend", "mid spend", "lower spend"),
    "recency": ("less recent", "fairly recent", "more recent"),
    "frequency": ("more orders", "some orders", "fewer orders"),
}


def standings(profiles: Sequence[Profile], everyone: Profile, span: int) -> list[Standing]:
    top = max(profile.mean("monetary") for profile in profiles)
    return [Standing(own, everyone, span, own.mean("monetary") == top) for own in profiles]


def kind_of(standing: Standing) -> str:
    return next(name for name, kind in KINDS.items() if kind.holds(standing))


def distinct_names(
    kinds: Sequence[str], profiles: Sequence[Profile], taken: Collection[str] = ()
) -> list[str]:
    """The kinds themselves, qualified where several segments are of one kind."""
    names = list(kinds)
    for kind in set(kinds):
        alike = [index for index, other in enumerate(kinds) if other == kind]
        if len(alike) > 1:
            for index, qualifier in zip(
                alike, _qualifiers([profiles[i] for i in alike]), strict=True
            ):
                names[index] = f"{kind} ({qualifier})"
    for index, name in enumerate(names):
        count = 1
        while names[index] in {*taken, *names[:index]}:
            count += 1
            names[index] = f"{name} {count}"
    return names


def _qualifiers(alike: list[Profile]) -> list[str]:
    """By the measure that tells them apart most clearly, or by spend if they are many."""

    def clarity(name: str) -> float:
        medians = sorted(max(getattr(profile, name).median, 0) for profile in alike)
        floor = 7 if name == "recency" else 1e-9  # a day or two is no real difference
        return float(
            min((b + floor) / (a + floor) for a, b in zip(medians, medians[1:], strict=False))
        )

    name = max(_QUALIFIERS, key=clarity) if len(alike) <= 3 else "monetary"
    words = list(_QUALIFIERS[name][:: 2 if len(alike) == 2 else 1])
    if len(alike) > 3:
        words = [f"spend tier {tier}" for tier in range(1, len(alike) + 1)]
    ranked = sorted(
        range(len(alike)), key=lambda i: (-getattr(alike[i], name).median, -alike[i].mean(name))
    )
    return [words[ranked.index(index)] for index in range(len(alike))]
