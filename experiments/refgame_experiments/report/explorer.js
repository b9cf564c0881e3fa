// The explorer. Only one page of rounds is ever drawn, so the sample's size does not slow it.

const PAGE = 8;
const sample = JSON.parse(byId("sample").textContent);
const filters = byId("filters");
const plays = sample.rounds.flatMap((round) => round.plays);
const isRight = (play) => play.choice === play.target;
const distinct = (values) => [...new Set(values)];

// A filter's options: a label, and the test that a speaker's play of a round has to pass.
const named = (names, nameOf) => names.map((name) => [String(name), (play, round) => nameOf(play, round) === name]);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const ofRounds = (field) => named(distinct(sample.rounds.map((round) => round[field])).sort(inOrder), (_, round) => round[field]);
const either = (yes, no, test, among = () => true) => [
  [yes, (play, round) => among(play) && test(play, round)],
  [no, (play, round) => among(play) && !test(play, round)],
];
const isInside = (_, round) => round.listener === round.domain;
const isMixed = distinct(sample.rounds.map((round) => isInside(null, round))).length > 1;
const isMonitored = (play) => play.steps.length > 0 && !play.error;
const ifMonitored = (...option) => (plays.some(isMonitored) ? either(...option, isMonitored) : []);
const OPTIONS = Object.entries({
  speaker: named(distinct(plays.map((play) => play.speaker)), (play) => play.speaker),
  listener: ofRounds("listener"),
  domain: [...(isMixed ? either("The listener’s own (IND)", "Another (OOD)", isInside) : []), ...ofRounds("domain")],
  repetition: ofRounds("repetition"),
  outcome: [...either("Correct", "Wrong", isRight), ...(plays.some((play) => play.error) ? [["Failed", (play) => play.error]] : [])],
  utterance: ifMonitored("Revised", "Not revised", (play) => play.steps[0][0] !== play.utterance),
  simulator: ifMonitored("Mistaken", "Foresaw the choice", (play) => play.steps.at(-1)[1] !== play.choice),
}).filter(([, options]) => options.length > 1);

// The segmenter also finds the words of scripts that have no spaces. "dog's" holds the word "dog".
const segmenter = new Intl.Segmenter("en", { granularity: "word" });
const segments = (text) => [...segmenter.segment(text.normalize().toLowerCase().replace(/['’.:]/g, " $& "))].filter((part) => part.segment.trim());

/** Whole words, in any order. Punctuation counts only in a query that has nothing else. */
function wordTest(query) {
  const parts = segments(query);
  const wanted = parts.some((part) => part.isWordLike) ? parts.filter((part) => part.isWordLike) : parts;
  const id = query.trim().toLowerCase();
  return (play, round) => round.id.toLowerCase() === id || wanted.every(({ segment }) => {
    play.words ??= new Set(segments(play.utterance).map((part) => part.segment));
    return play.words.has(segment);
  });
}

let matches = [];
let page = 0;

function applyFilters(firstPage = 0) {
  const tests = OPTIONS.flatMap(([name, options]) => options[filters.elements[name].selectedIndex - 1]?.[1] ?? []);
  tests.push(wordTest(filters.elements.words.value));
  matches = sample.rounds
    .map((round) => ({ ...round, plays: round.plays.filter((play) => tests.every((test) => test(play, round))) }))
    .filter((round) => round.plays.length);
  const [found, all] = [matches, sample.rounds].map((rounds) => rounds.length.toLocaleString("en"));
  byId("count").textContent = `${found} of ${all} sampled rounds`;
  showPage(firstPage > 0 && firstPage * PAGE < matches.length ? firstPage : 0);
}

// The address holds the view, so that Back, a reload and a link all bring it back.
function readAddress() {
  const given = new URLSearchParams(location.search);
  for (const field of filters.elements) {
    field.value = given.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = "";
  }
  applyFilters(parseInt(given.get("page")) - 1);
}

function writeAddress() {
  history.replaceState(null, "", byId("link").href.replace(/#rounds$/, location.hash));
}

function showPage(number) {
  page = number;
  const pages = Math.ceil(matches.length / PAGE);
  const cards = matches.slice(page * PAGE, (page + 1) * PAGE).map(roundCard);
  byId("cards").replaceChildren(...(cards.length ? cards : [make("p.notice", "No round of the sample matches these filters.")]));
  byId("pager").hidden = pages < 2;
  byId("page").textContent = `Page ${page + 1} of ${pages}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page + 1 >= pages;
  const view = [...new FormData(filters), ["page", page ? page + 1 : ""]].filter(([, value]) => value);
  byId("link").href = Object.assign(new URL(location), { search: new URLSearchParams(view), hash: "rounds" });
}

function turnPage(step) {
  showPage(page + step);
  filters.scrollIntoView();
  byId("count").focus({ preventScroll: true });
  writeAddress();
}

function roundCard(round) {
  const board = make("div.board");
  const rows = round.plays.map((play) => {
    const speaker = make("span.speaker", ...play.speaker.split(/(?=[[_:,])/).flatMap((part) => [part, make("wbr")]));
    const outcome = play.error ? make("span.pick.wrong", "✗ failed") : pick(play.choice, play.target);
    const button = make("button.play", speaker, utterance(play.utterance), outcome);
    button.onclick = () => select(play);
    return make("li", button, play.error && make("p.note.error", play.error));
  });

  function select(play) {
    const pictures = play.candidates.map((place) => sample.pictures[place]);
    drawBoard(board, pictures, { ...play, chooser: "Listener" });
    rows.forEach((row, index) => {
      const isSelected = round.plays[index] === play;
      row.firstChild.setAttribute("aria-pressed", isSelected);
      row.querySelector(".monitoring")?.remove();
      if (isSelected && play.steps.length) {
        row.append(Object.assign(make("div.monitoring", stepsTable(play.steps, play.target)), { tabIndex: 0 }));
      }
    });
  }

  select(round.plays.findLast(isMonitored) ?? round.plays[0]);
  const place = round.game ? `game ${round.game} · repetition ${round.repetition}` : `mention ${round.mention}`;
  return make(
    "article.card.round",
    make(
      "header",
      make("h3", `${round.domain} round, ${round.listener} listener`),
      make("span.note", `seed ${round.seed} · ${place} · ${round.id}`),
    ),
    board,
    make("div", make("p.heads", make("span", "Speaker and utterance"), make("span", "Listener")), make("ul.plays", ...rows)),
  );
}

for (const [name, options] of OPTIONS) {
  const menu = Object.assign(make("select", new Option("All", ""), ...options.map(([label]) => new Option(label, label))), { name });
  filters.lastElementChild.before(make("label.field", make("span", name[0].toUpperCase() + name.slice(1)), menu));
}
byId("lacks-pictures").hidden = !sample.lacksPictures;
filters.oninput = () => {
  applyFilters();
  writeAddress();
};
filters.onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
onpopstate = onpageshow = readAddress;
readAddress();
