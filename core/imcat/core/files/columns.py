"""The usual names of each column, as `plain_name` spells them."""


def _with_id(*nouns: str) -> tuple[str, ...]:
    return (*nouns, *(f"{noun}id" for noun in nouns))


USER = _with_id("user", "customer", "visitor", "member", "client", "reader", "account")
ITEM = (
    *_with_id("item", "product", "movie", "film", "book", "article", "track", "song", "artist", "video"),
    *("contentid", "postid", "sku", "isbn", "asin"),
)
RATING = ("rating", "ratings", "stars", "score")
VALUE = ("value", "count", "quantity", "plays")
TYPE = ("type", "event", "eventtype", "action", "interaction", "interactiontype")
TIME = ("time", "timestamp", "date", "datetime", "createdat", "eventtime")
# A bare `id` is often a row number, which would make the rows of two files duplicates.
INTERACTION_ID = ("interactionid", "eventid")

TITLE = ("title", "name", "productname", "itemname")
TAG_LISTS = ("tags", "genres", "categories", "keywords", "labels", "topics")
SINGLE_TAGS = ("tag", "genre", "category", "keyword", "label", "topic")
