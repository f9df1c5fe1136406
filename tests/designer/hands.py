"""What a person does in the designer's page."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def shape(page, element):
    return page.locator(f'.djs-element[data-element-id="{element}"]')


def deselect(page):
    page.locator(".canvas").click(position={"x": 8, "y": 8})


def select(page, element):
    deselect(page)
    shape(page, element).locator("> .djs-hit").first.click(force=True)
    expect(page.get_by_label("Id", exact=True)).to_have_value(element)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def add(page, label, element):
    """From the palette, after what is selected."""
    page.get_by_role("navigation", name="Palette").get_by_role("button", name=label, exact=True).click()
    expect(shape(page, element)).to_be_visible()


def field(page, label):
    return page.get_by_label(label, exact=True)


def write(page, label, text):
    field(page, label).fill(text)
    field(page, label).blur()


def unfold(page, title):
    page.locator("details:not([open]) > summary", has_text=title).click()


def findings(page):
    """Once the validator has answered for the latest edit."""
    expect(page.locator('.findings[aria-busy="false"]')).to_be_visible()
    return page.get_by_role("region", name="Findings")


def open_file(page, path):
    field(page, "File").select_option(path)
    expect(page).to_have_title(f"{path} · Designer")


def save(page):
    with page.expect_response(lambda response: response.request.method == "POST" and "/api/file" in response.url):
        click(page, "Save")
    expect(page.locator(".bar .state")).to_have_text("Saved")
