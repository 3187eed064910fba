"""An ASGI function with no framework, keys, checks or metrics."""

from daal_model import model, read, write


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    pieces = [await receive()]
    while pieces[-1].get("more_body"):
        pieces.append(await receive())
    body = b"".join([x.get("body", b"") for x in pieces])
    answer = write(model.predict_proba(read(body))) if body else b""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})
