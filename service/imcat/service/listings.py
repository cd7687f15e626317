"""From a request's options to what is asked of a list, and from a page to the next one's cursor."""

from typing import NamedTuple

from imcat.core.ids import FINGERPRINT_BYTES
from imcat.core.rules import Cap, Condition, Filter, parse_cap, parse_condition
from imcat.core.tickets import Placement
from imcat.index.arrays import Ints
from imcat.index.catalogue import Catalogue
from imcat.index.fingerprints import packed
from imcat.index.pages import Listing
from imcat.service import cursors
from imcat.service.schemas.fields import MAX_N
from imcat.service.schemas.requests import ListOptions, Rules

_MAX_SERVED = (MAX_N - 1) * FINGERPRINT_BYTES


class Place(NamedTuple):
    """Whose list it is."""

    route: Placement
    subject: str | None = None


def _tidy(values: list[str]) -> tuple[str, ...]:
    """The order in which rules are written changes nothing."""
    return tuple(sorted(set(values))) if values else ()


def columns_of(rules: Rules) -> list[str | None]:
    """The attributes that those look at, and None for the tags."""
    parsed: list[Condition | Cap] = [*map(parse_condition, rules.where), *map(parse_cap, rules.max_per)]
    attributes = [rule.attribute for rule in parsed]
    return [None, *attributes] if rules.tag or rules.any_tag or rules.not_tag else [*attributes]


def ruled(catalogue: Catalogue, rules: Rules, n: int, allow_seen: bool) -> Listing:
    """`allow_seen` holds unless the rules say otherwise."""
    conditions = tuple(map(parse_condition, _tidy(rules.where)))
    caps = tuple(map(parse_cap, _tidy(rules.max_per)))
    catalogue.facts.check(caps)
    return Listing(
        n,
        allow_seen=allow_seen if rules.allow_seen is None else rules.allow_seen,
        filter=Filter(_tidy(rules.tag), _tidy(rules.any_tag), _tidy(rules.not_tag), conditions),
        caps=caps,
        exclude=_tidy(rules.exclude),
    )


def listing_of(catalogue: Catalogue, place: Place, options: ListOptions, allow_seen: bool) -> Listing:
    catalogue.model.check_intent(options.intent)
    # One intent's list has nothing to be spread over.
    diversity = float(options.diversity) if options.intent is None else 0.0
    listing = ruled(catalogue, options, options.n, allow_seen)._replace(
        intent=options.intent, diversity=diversity
    )
    if options.cursor is None:
        return listing
    served = cursors.unseal(_bound(place, listing), options.cursor, FINGERPRINT_BYTES, _MAX_SERVED)
    return listing._replace(n=min(options.n, MAX_N - len(served) // FINGERPRINT_BYTES), served=served)


def next_cursor(catalogue: Catalogue, place: Place, listing: Listing, items: Ints) -> str | None:
    served = listing.served + packed(catalogue.stock.fingerprints.take(items))
    return cursors.seal(_bound(place, listing), served) if len(served) <= _MAX_SERVED else None


def _bound(place: Place, listing: Listing) -> object:
    """All that must stay the same from page to page."""
    rules = *listing.filter, listing.caps, listing.exclude, listing.allow_seen
    return *place, listing.intent, listing.diversity or 0, *rules
