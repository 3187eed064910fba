"""A trained recommender and the calls that a frontend makes to it."""

from tests.support.harness import fresh, ok
from tests.support.planted import film_rows, rating_rows


def genre(item):
    return int(item[1:]) % 4


def as_token(shop, connect, **request):
    return Shop(connect(shop.api.base_url, ok(shop.post("tokens", **request))["token"]), shop.model)


def without_id(response):
    """Equal requests get equal lists, each with an id of its own."""
    return ok(response) | {"list": None}


class Shop:
    def __init__(self, api, model=None):
        self.api, self.model = api, model or fresh()
        self.base = f"/v1/models/{self.model}"

    def train(self, family="collaborative", **request):
        if "items" not in request:
            request["items"] = self.api.upload(film_rows())["id"]
        if "dataset" not in request:
            request.setdefault("rows", rating_rows())
        self.version = self.api.train(family, self.model, **{"rating": "rating"} | request)
        return self

    def get(self, path="recommendations", **params):
        return self.api.get(f"{self.base}/{path}", params=params)

    def items(self, path="recommendations", **params):
        return [entry["item"] for entry in ok(self.get(path, **params))["items"]]

    def pages(self, path="recommendations", between=lambda _: None, **params):
        """All items of a list, page by page."""
        listed, cursor = [], ""
        while cursor is not None:
            page = ok(self.get(path, cursor=cursor, **params))
            listed += [entry["item"] for entry in page["items"]]
            between(listed)
            cursor = page["next"]
        return listed

    def put_rule(self, name, **rule):
        return self.api.put(f"{self.base}/rules/{name}", json=rule)

    def post(self, path, **body):
        return self.api.post(f"{self.base}/{path}", json=body)

    def tell(self, user, item, **feedback):
        return self.post("feedback", rows=[{"user": user, "item": item, **feedback}])

    def patch(self, *rows, side="items"):
        return self.api.patch(f"{self.base}/{side}", json={"rows": rows})

    def rating(self, user, item, **params):
        return self.api.predict(self.model, [{"user": user, "item": item}], **params)[
            "predictions"
        ][0]
