"use strict";
// Drawing a round. Text enters a page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

/** `make("p.note", "text", child)`. Children that are false, null or undefined are left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** `words` may draw the text in its own way. */
function utterance(text, words = [text]) {
  const node = text.trim() ? make("span.said", ...words) : make("span.silence", "(says nothing)");
  node.dir = "auto";
  return node;
}

/** A candidate's number, green if it is the target. */
function pick(choice, target) {
  const isRight = choice === target;
  const node = make(`span.pick.${isRight ? "right" : "wrong"}`, `${isRight ? "✓" : "✗"} ${choice + 1}`);
  node.title = `Picture ${choice + 1}, ${isRight ? "the target" : "not the target"}`;
  return node;
}

const shapesSeen = new Set();

/** As long as all pictures have had one shape, the frames take that shape. */
function image(src) {
  const node = Object.assign(new Image(), { src, alt: "" });
  node.onload = () => {
    const shape = Math.min(Math.max(node.naturalWidth / node.naturalHeight, 0.5), 2);
    document.body.style.setProperty("--shape", shapesSeen.add(shape).size === 1 ? shape : 4 / 3);
  };
  return node;
}

/**
 * Draws pictures, each `{src}` or `{name}`, into `board`. Every mark is optional:
 * `target`, `choice` by `chooser`, the listener's `scores`, and `onChoose` to make them buttons.
 */
function drawBoard(board, pictures, { target, choice, chooser, scores, onChoose } = {}) {
  const count = pictures.length;
  let columns = count <= 4 ? count : Math.ceil(Math.sqrt(1.5 * count));
  if (count > 4 && count % columns && count % (columns - 1) === 0) columns--; // full rows
  const lowRows = Math.ceil(count / 6);
  board.style.setProperty("--low-rows", lowRows);
  board.style.setProperty("--low-columns", Math.ceil(count / lowRows));
  board.style.setProperty("--columns", columns);
  board.style.setProperty("--rows", Math.ceil(count / columns));
  board.style.setProperty("--narrow-columns", count <= 6 && count !== 3 ? 2 : 3);
  board.replaceChildren(...pictures.map((picture, index) => {
    const tile = make(
      onChoose ? "button.tile" : "div.tile",
      make(
        "span.frame",
        picture.src ? image(picture.src) : make("span.name", picture.name),
        make("span.number", index + 1),
        make(
          "span.tags",
          index === target && make("span.tag.right", "Target"),
          index === choice && make(`span.tag.${choice === target ? "right" : "wrong"}`, chooser),
        ),
      ),
      scores && scoreBar(scores, index, choice),
    );
    tile.classList.toggle("target", index === target);
    tile.classList.toggle("chosen", index === choice);
    if (picture.src && picture.name) tile.title = picture.name;
    if (onChoose) tile.onclick = (event) => onChoose(index, event);
    return tile;
  }));
}

/** To as many decimals as give `largest` three digits. */
function rounded(value, largest) {
  const decimals = 2 - Math.floor(Math.log10(largest || 1));
  return value.toFixed(Math.min(Math.max(decimals, 0), 5)).replace("-", "−");
}

/** Scores have no common scale, so the bars span a round's lowest to its highest. */
function scoreBar(scores, index, choice) {
  const finite = scores.filter((score) => score !== null);
  const [low, high, score] = [Math.min(...finite), Math.max(...finite), scores[index]];
  const share = index === choice ? 1 : score === null ? 0 : high > low ? (score - low) / (high - low) : 1;
  const bar = make("span.bar");
  bar.style.setProperty("--share", share);
  const figure = score === null ? "±∞" : rounded(score, Math.max(-low, high));
  return Object.assign(make("span.score", bar, figure), { title: "The listener's score" });
}

/** The monitoring loop, from `[utterance, simulator's choice, steps alike]`. New words are marked. */
function stepsTable(steps, target) {
  let first = 0;
  const rows = steps.map(([text, choice, count], index) => {
    const before = new Set((index ? steps[index - 1][0] : text).split(/\s+/));
    const words = text.split(/(\s+)/).map((word) => (word.trim() && !before.has(word) ? make("mark", word) : word));
    const label = count > 1 ? `${first}–${first + count - 1}` : first;
    first += count;
    return make("tr", make("td", label), make("td", utterance(text, words)), make("td", pick(choice, target)));
  });
  const header = make("tr", make("th", "Step"), make("th", "Utterance"), make("th", "Simulator"));
  return make("table.steps", make("thead", header), make("tbody", ...rows));
}
