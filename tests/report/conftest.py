import pytest


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML as a file. The test fails if the page asks for anything, logs anything or opens a dialog."""
    noise, contexts = [], []

    def visit(html, width=1280, anchor="", **options):
        file = tmp_path / f"page-{len(contexts)}.html"
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or noise.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: noise.append(str(what)))
        page.goto(file.as_uri() + anchor)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert noise == []
