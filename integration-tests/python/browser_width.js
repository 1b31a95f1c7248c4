// Lists what does not fit in the window. The answer to a user's own query may scroll.
() => {
  const faults = [];
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.push(`the page is ${scrollWidth} px wide`);
  for (const box of document.querySelectorAll(".scroll:not(#answer *, .may-scroll, .may-scroll *), nav")) {
    if (box.checkVisibility() && box.scrollWidth > box.clientWidth + 1) faults.push(`“${box.ariaLabel}” is cut off`);
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest("pre, code, textarea")) continue;
    for (const { 0: word, index } of text.data.matchAll(/(?<!\S)\p{L}{2,16}(?=[\s,.:]|$)/gu)) {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      const lines = new Set([...range.getClientRects()].map((part) => Math.round(part.top)));
      if (lines.size > 1) faults.push(`the word “${word}” is broken`);
    }
  }
  return faults;
}
