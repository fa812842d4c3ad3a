""" "Edit and check" and the playground, which run the checker under Pyodide."""

from urllib.parse import quote

import pytest
import yaml
from playwright.sync_api import expect

from reference import EXAMPLES_PATH
from tests.helpers.site import PHONE, ROOT, typeset_page
from tools.browser_parity import find_mismatch, load_book_requests, load_soundness_requests

PLAYGROUND = "chapters/playground.html"
DRAFT = "A, B: matrix(n, n)\n(A @ B).T = B.T @ A.T\n  = A.T @ B.T"
# WebAssembly has no floating-point exceptions. The last lines load SymPy and mpmath.
PLATFORM_CASES = [
    "exp(-1000 - x) = 0",
    "1/(1/(x - x)) = 0",
    "det(A)/det(A) = 1",
    "norm(1e-200*diag(A)) = 0",
    "(1e-200*x*I(2))**2 = 0",
    "log(x**2 + 2*x*y + y**2) = 2*log(x + y)",
    "Phi(-x**2 - 1) <= phi(x**2 + 1)/(x**2 + 1)",
    "Gamma(1 + x**2) <= exp(1 + x**2)**7",
]


def list_runtime_requests(page):
    return [url for url in page.requested_urls if "/checker/" in url]


def check_text(scope, text):
    scope.get_by_label("Derivation").fill(text)
    scope.get_by_role("button", name="Check", exact=True).click()
    return scope.get_by_role("status")


def test_proof_is_edited_checked_and_reset(visit):
    page = visit("chapters/welcome.html", PHONE)
    typeset_page(page)
    assert list_runtime_requests(page) == []
    page.get_by_role("button", name="Edit and check").first.click()
    editor = page.locator("form.editor")
    text, declarations = editor.get_by_label("Derivation"), editor.get_by_label("Declarations")
    original_text, original_declarations = text.input_value(), declarations.input_value()
    expect(check_text(editor, original_text)).to_contain_text("proved")
    assert editor.locator(".failed").count() == 0

    declarations.fill("A, B: matrix(n, n)")
    expect(editor.get_by_role("status")).to_have_text("Edited since the last check.")
    expect(editor.locator(".mark").first).to_be_hidden()
    expect(check_text(editor, "A @ B = B @ A")).to_have_text("1 wrong")
    expect(editor.locator(".message")).to_contain_text("Line 1")
    expect(editor.locator("mjx-container").first).to_be_visible()
    expect(check_text(editor, "A = A\nA = Z")).to_contain_text("Derivation, line 2, column 5")

    editor.get_by_role("button", name="Reset").click()
    assert (text.input_value(), declarations.input_value()) == (
        original_text,
        original_declarations,
    )
    assert editor.locator(".step").count() == 0


def test_every_checked_derivation_has_an_editor(site):
    pages = [site / f"chapters/{path.stem}.html" for path in ROOT.glob("chapters/*.ipynb")]
    html = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert html.count(">Edit and check</button>") == len(load_book_requests()) > 300
    assert r"\checkmark\!\!\checkmark} &amp;" not in html, "refresh the notebooks"


def test_playground_checks_from_a_static_host_and_keeps_the_draft(visit, site_url):
    page = visit(PLAYGROUND, origin=site_url)
    assert list_runtime_requests(page) == []
    status = check_text(page, DRAFT)
    expect(status).to_contain_text("…")
    expect(status).to_have_text("1 proved, 1 wrong")
    for title, text in yaml.safe_load(EXAMPLES_PATH.read_text(encoding="utf-8")).items():
        page.get_by_label("Example").select_option(label=title)
        expect(page.get_by_label("Derivation")).to_have_value(text)
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator(".mark").first).to_be_visible()
        assert page.locator("mjx-merror").count() == 0
        assert ("wrong" in status.inner_text()) == ("wrong" in title or "error" in title)
    page.reload()
    expect(page.get_by_label("Derivation")).to_have_value(DRAFT)


def test_link_carries_text_without_checking_it_or_losing_the_draft(visit):
    page = visit(PLAYGROUND)
    page.evaluate("localStorage.setItem('gausslib-playground-draft', 'my draft')")
    linked_text = "α, b: real\nα + b = b + α  # 100% & <b>"
    page.goto("about:blank")
    visit(f"{PLAYGROUND}#text={quote(linked_text)}")
    expect(page.get_by_label("Derivation")).to_have_value(linked_text)
    typeset_page(page)
    assert list_runtime_requests(page) == []
    expect(page.get_by_role("status")).to_be_empty()

    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    page.get_by_role("button", name="Restore my draft").click()
    page.reload()
    expect(page.get_by_label("Derivation")).to_have_value("my draft")


def test_markup_in_a_reason_stays_text(visit):
    page = visit(PLAYGROUND)
    reason = r"<img src=x> <b>bold</b> \(\href{x}{y}\) $z$ `}\def\a{`"
    expect(check_text(page, f"a: real\na = a  # {reason}")).to_have_text("1 proved")
    expect(page.locator(".reason")).to_have_text(reason)
    assert page.locator(".reason *").count() == 0


def test_long_check_is_stopped_and_the_next_one_runs(visit):
    page = visit(PLAYGROUND)
    long_text = "m, t: real; s: positive\n" + "Int(cos(t)*N(t, m, s), t) = cos(m)*exp(-s/2)\n" * 400
    status = check_text(page, long_text)
    expect(status).to_have_text("Checking…")
    page.get_by_role("button", name="Stop").click()
    expect(status).to_have_text("Stopped.")
    expect(check_text(page, DRAFT)).to_have_text("1 proved, 1 wrong")


def test_load_failure_is_reported_keeps_the_text_and_is_retried(visit, site_url):
    page = visit(PLAYGROUND, origin=site_url)
    page.route("**/numpy.zip.js", lambda route: route.abort())
    expect(check_text(page, DRAFT)).to_contain_text("numpy.zip.js could not be loaded")
    expect(page.get_by_label("Derivation")).to_have_value(DRAFT)
    page.unroute("**/numpy.zip.js")
    expect(check_text(page, DRAFT)).to_have_text("1 proved, 1 wrong")


def test_sampled_verdicts_equal_the_native_ones(visit):
    """`python book.py parity` compares all of them."""
    page = visit(PLAYGROUND)
    requests = load_book_requests()[::60] + load_soundness_requests()[::25]
    requests += [{"declarations": "x, y: positive; A: psd(n)", "text": t} for t in PLATFORM_CASES]
    assert [mismatch for r in requests if (mismatch := find_mismatch(page, r))] == []


@pytest.mark.parametrize("name", ["Mozilla Public License", "PYTHON SOFTWARE", "NumPy Developers"])
def test_licenses_are_published(site, name):
    assert any(name in path.read_text("utf-8") for path in site.glob("_static/checker/*.txt"))
