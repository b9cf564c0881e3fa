// What free play and a study share: talking to the server, and choosing by keyboard.

/** Resolves to the new state. An error's `isPassing` says that trying again may help. */
async function send(action, message) {
  let response, reply;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${action}`, { method: "POST", headers, body: JSON.stringify(message) });
    reply = await response.json();
  } catch {
    throw Object.assign(new Error("The server cannot be reached."), { isPassing: true });
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { isPassing: response.status >= 500 });
  return reply;
}

function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

function showHint(count) {
  const digits = [make("kbd", 1), "–", make("kbd", Math.min(count, 9))];
  const keys = make("span.keys", ", press ", ...digits, ", or use the arrows and ", make("kbd", "Enter"));
  byId("hint").replaceChildren("Pick a picture", keys, ".");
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
