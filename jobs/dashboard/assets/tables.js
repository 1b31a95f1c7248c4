// Makes each table fit its box: as it is, else with its text wrapped, else as a list with labels.

// In a narrower box, wrapped columns would hold a word to a line.
const LEAST_WRAPPED_PX = 520;

function fitTable(box) {
  const fits = (fit) => {
    box.dataset.fit = fit;
    return box.scrollWidth <= box.clientWidth;
  };
  // Otherwise the page would shrink for a moment, and a reader at its end would lose their place.
  box.style.minHeight = `${box.offsetHeight}px`;
  if (!fits("whole") && !(box.clientWidth >= LEAST_WRAPPED_PX && fits("wrapped"))) box.dataset.fit = "listed";
  box.style.minHeight = "";
}

function fitTables() {
  document.querySelectorAll(".scroll:not(#answer *, .may-scroll, .may-scroll *)").forEach(fitTable);
}

// The body's size changes with the window, and whenever something is unfolded or added.
new ResizeObserver(() => requestAnimationFrame(fitTables)).observe(document.body);
window.addEventListener("resize", fitTables);
fitTables();
