"""Whether a page in Chromium is whole and legible, on a phone and on paper."""

import pypdfium2

PHONE = {"width": 390, "height": 800}
A4 = {"width": 680, "height": 1009}  # inside the margins

_FIND_FAULTS = """(smallest) => {
  const faults = [], ticks = [], edge = document.documentElement.clientWidth;
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement, text = node.data.trim();
    if (!text || !parent.checkVisibility() || parent.closest("option")) continue;
    range.selectNode(node);
    const box = range.getBoundingClientRect();
    const cell = parent.closest("td, th, .chart")?.getBoundingClientRect();
    if (!box.width) continue;
    if (box.left < -0.5 || box.right > edge + 0.5) faults.push(`off the page: ${text}`);
    if (cell && box.right > cell.right + 1) faults.push(`out of its place: ${text}`);
    if (parseFloat(getComputedStyle(parent).fontSize) < smallest) faults.push(`too small: ${text}`);
    if (parent.matches("text")) ticks.push([box, text]);
    for (const figure of parent.matches("td") ? node.data.matchAll(/(?<!\\S)[-+(]*\\d[\\d.,]*%?/g) : []) {
      range.setStart(node, figure.index);
      range.setEnd(node, figure.index + figure[0].length);
      if (range.getClientRects().length > 1) faults.push(`broken: ${figure[0]}`);
    }
  }
  const touch = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < a.height - 3;
  for (const [i, [a, first]] of ticks.entries()) {
    for (const [b, second] of ticks.slice(0, i)) if (touch(a, b)) faults.push(`touch: ${first}, ${second}`);
  }
  return faults;
}"""


def find_cuts(page):
    """Text that is cut, broken, overlapped, or under 12 px on a phone or 7.5 pt on A4."""
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    on_paper = page.evaluate(_FIND_FAULTS, 10)
    page.emulate_media(media="null")
    page.set_viewport_size(PHONE)
    return [*(f"A4, {fault}" for fault in on_paper), *page.evaluate(_FIND_FAULTS, 12)]


def print_page(page):
    """As a browser prints by default, which is without backgrounds."""
    return pypdfium2.PdfDocument(page.pdf(format="A4"))


def find_unprinted(page):
    """The words of tables and charts that the PDF lacks."""
    printed = "".join("".join(sheet.get_textpage().get_text_bounded().split()) for sheet in print_page(page))
    texts = page.locator("td, .label, figcaption").all_text_contents()
    letters = str.maketrans("", "", "-\x02\ufffe")  # PDFium marks a hyphen at a line's end
    return sorted(
        {x for x in " ".join(texts).split() if x.translate(letters) not in printed.translate(letters)}
    )
