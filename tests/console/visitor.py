"""Use the console over plain HTTP, as a browser without JavaScript would."""

import lxml.html


def page(response):
    return lxml.html.fromstring(response.text)


def text(response):
    return " ".join(" ".join(page(response).xpath("//main//text()")).split())


def csrf(client, path="/"):
    return page(client.get(path)).xpath("//input[@name='csrf']/@value")[0]


def sign_in(client, secret, **fields):
    """The client's base URL is the server's root."""
    return client.post("/sign-in", data={"csrf": csrf(client, "/sign-in"), "token": secret, **fields})
