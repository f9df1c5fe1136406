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


def submit(client, response, button, **fields):
    """Send the form that has this button, as it stands but for these fields."""
    (pressed,) = page(response).xpath("//button[normalize-space()=$label]", label=button)
    (form,) = pressed.xpath("ancestor::form | //form[@id=$owner]", owner=pressed.get("form", ""))
    values = dict(form.form_values()) | ({pressed.get("name"): pressed.get("value")} if pressed.get("name") else {})
    if form.method == "POST":
        return client.post(form.action, data=values | fields)
    return client.get(pressed.get("formaction") or form.action or response.url.path, params=values | fields)


def follow(client, response, label):
    return client.get(page(response).xpath("//a[normalize-space()=$label]/@href", label=label)[0])
