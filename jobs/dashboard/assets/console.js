// The SQL console.

const HISTORY_QUERIES = 50;
const LONGEST_CAUSE_BYTES = 65_536;

/** A value that this browser keeps for this farm and user. Where it refuses to, the page alone does. */
function keptValue(storage, name, value) {
  const user = document.querySelector("[data-user]")?.dataset.user ?? "";
  const key = `soilflow ${location.pathname} ${name} ${user}`;
  return {
    get() {
      try {
        return JSON.parse(window[storage].getItem(key)) ?? value;
      } catch {
        return value;
      }
    },
    set(next) {
      value = next;
      try {
        window[storage].setItem(key, JSON.stringify(next));
      } catch {}
    },
  };
}

/** Throws the cause of an answer that failed part-way: its last line, which then has no newline. */
async function saveCsv(response) {
  const file = await response.blob().catch(() => {
    throw new Error("The connection to the server broke, so nothing was saved.");
  });
  const lastLine = (await file.slice(-LONGEST_CAUSE_BYTES).text()).split("\n").pop();
  if (lastLine) throw new Error(`Nothing was saved: ${lastLine.replace(/^error: /, "")}`);
  // Without a byte-order mark, Excel does not read a CSV as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", file], { type: "text/csv" }));
  Object.assign(element("a", ""), { href, download: "soilflow.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function startConsole(form) {
  const answer = document.getElementById("answer");
  const { query, stop } = form.elements;
  const list = form.querySelector(".history");
  const examples = [...form.querySelectorAll("[data-example]")].map((button) => button.dataset.example);
  const earlier = keptValue("localStorage", "history", []);
  const draft = keptValue("sessionStorage", "draft", query.value);
  const say = (text) => answer.replaceChildren(element("p", "muted", text));
  let running;

  function showHistory() {
    const entry = (text) => Object.assign(element("button", "", text), { type: "button", title: text, value: text });
    list.querySelector("ol").replaceChildren(...earlier.get().map((text) => element("li", "", entry(text))));
    list.hidden = earlier.get().length === 0;
  }

  /** Puts what the box holds at the top of the history, whether or not it has been run. */
  function remember() {
    const text = query.value.trim();
    if (!text || examples.includes(text)) return;
    earlier.set([text, ...earlier.get().filter((other) => other !== text)].slice(0, HISTORY_QUERIES));
    showHistory();
  }

  function replaceQuery(text) {
    remember();
    draft.set((query.value = text));
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    remember();
    // The server stops a query whose connection closes.
    running?.abort();
    const { signal } = (running = new AbortController());
    answer.hidden = stop.hidden = false;
    say("Running…");
    try {
      const fields = { query: query.value };
      if (event.submitter?.name === "download") {
        await saveCsv(await post("sql?format=csv&errors=inline", fields, signal));
        say("Saved as soilflow.csv.");
      } else {
        // The server has escaped every cell.
        answer.innerHTML = await (await post("preview", fields, signal)).text();
      }
    } catch (error) {
      if (!signal.aborted) answer.replaceChildren(element("pre", "error", error.message));
    }
    if (running.signal !== signal) return;
    if (document.activeElement === stop) query.focus();
    stop.hidden = true;
  });

  stop.addEventListener("click", () => {
    running.abort();
    say("Stopped.");
  });

  form.addEventListener("click", ({ target }) => {
    if (!target.dataset.example) return;
    replaceQuery(target.dataset.example);
    form.requestSubmit();
  });

  list.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    replaceQuery(target.value);
    query.focus();
  });

  query.addEventListener("input", () => draft.set(query.value));
  query.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  window.addEventListener("pagehide", remember);

  query.value = draft.get();
  showHistory();
}

document.querySelectorAll("#console").forEach(startConsole);
