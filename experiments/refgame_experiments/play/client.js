// What free play and a study share: talking to the server, notices, and taking a person's input.

const SETTLE_MS = 400;
const main = document.querySelector("main");

/** Resolves to the new state. An error's `isPassing` says that trying again may help. */
async function send(action, message, signal) {
  let response, reply;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${action}`, { method: "POST", headers, body: JSON.stringify(message), signal });
    reply = await response.json();
  } catch {
    throw Object.assign(new Error("The server cannot be reached."), { isPassing: true });
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { isPassing: response.status >= 500 });
  return reply;
}

function showNotice(text, isProblem = false) {
  byId("notice").textContent = text ?? "";
  byId("notice").hidden = !text;
  byId("notice").classList.toggle("wrong", isProblem);
}

let settling;
let hasScreenChanged = false; // since the last single click

/** Takes no move until `settle`. */
function holdInput() {
  clearTimeout(settling);
  settling = null;
  main.ariaDisabled = true;
}

/** Call this with each new screen. It takes moves once nothing has been pressed for a moment. */
function settle() {
  holdInput();
  hasScreenChanged = true;
  settling = setTimeout(() => (main.ariaDisabled = settling = null), SETTLE_MS);
}

// Enter, a digit and a tap all end as a click, so this one guard covers them.
main.addEventListener("click", (event) => {
  const isLeftOver = event.detail > 1 && hasScreenChanged; // of a double click, however slow
  if (main.ariaDisabled || isLeftOver) {
    event.preventDefault();
    event.stopPropagation();
    if (settling) settle();
  } else if (event.detail === 1) hasScreenChanged = false;
}, { capture: true });

function showHint(count, task) {
  const digits = [make("kbd", 1), "–", make("kbd", Math.min(count, 9))];
  const keys = make("span.keys", ": click, press ", ...digits, ", or use the arrows and ", make("kbd", "Enter"));
  byId("hint").replaceChildren(task, keys, ".");
}

document.addEventListener("keydown", (event) => {
  // A key that is held down must not go on to answer the next round.
  if (event.repeat && (event.key === "Enter" || event.target.matches("button") && event.key === " ")) event.preventDefault();
  const tiles = [...document.querySelectorAll("button.tile")];
  if (!tiles.length || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;

  // By the key's place too, as some layouts need Shift for a digit.
  const digit = /^[1-9]$/.exec(event.key)?.[0] ?? /^Digit([1-9])$/.exec(event.code)?.[1];
  const columns = getComputedStyle(byId("board")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (digit && !event.repeat) {
    event.preventDefault();
    tiles[digit - 1]?.click();
  } else if (step) {
    event.preventDefault();
    const at = tiles.indexOf(document.activeElement);
    tiles[at < 0 ? 0 : at + step]?.focus();
  }
});
