// Watches where the focus goes while Tab is pressed all the way round the page.
() => {
  const isShown = (control) => control.checkVisibility({ visibilityProperty: true }) && !control.closest("[inert]");
  const controls = () =>
    [...document.querySelectorAll("a[href], button, input:not([type=radio]), select, textarea, summary, [tabindex='0']")].filter(
      (control) => isShown(control) && !control.disabled,
    );
  const wanted = controls();
  const hasRing = new Map();
  document.addEventListener("focusin", ({ target }) => hasRing.set(target, getComputedStyle(target).outlineStyle !== "none"));
  const name = (control) => control.outerHTML.slice(0, 120);
  return {
    // A date has a stop for each of its parts, and a round passes through the browser's own bar.
    presses: wanted.length + 7 * document.querySelectorAll("input[type^=date], input[type=time], input[type=radio]").length + 3,
    faults: () =>
      controls()
        .filter((control) => wanted.includes(control) && !hasRing.get(control))
        .map((control) => `${hasRing.has(control) ? "the focus is not shown on" : "Tab does not reach"} ${name(control)}`),
  };
}
