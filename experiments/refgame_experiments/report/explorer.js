// The explorer. Only one page of rounds is ever drawn, so the sample's size does not slow it.

const PAGE = 8;
const sample = JSON.parse(byId("sample").textContent);
const filters = byId("filters");
const plays = sample.rounds.flatMap((round) => round.plays);
const isRight = (play) => play.choice === play.target;
const distinct = (values) => [...new Set(values)];

// A filter's options: a label, and the test that a speaker's play of a round has to pass.
const named = (names, nameOf) => names.map((name) => [name, (play, round) => nameOf(play, round) === name]);
const ofRounds = (field) => named(distinct(sample.rounds.map((round) => round[field])).sort(), (_, round) => round[field]);
const isInside = (_, round) => round.listener === round.domain;
const isMixed = new Set(sample.rounds.map((round) => isInside(null, round))).size > 1;
const OPTIONS = {
  speaker: named(distinct(plays.map((play) => play.speaker)), (play) => play.speaker),
  listener: ofRounds("listener"),
  domain: [
    ...(isMixed ? [["The listener’s own (IND)", isInside], ["Another (OOD)", (_, round) => !isInside(_, round)]] : []),
    ...ofRounds("domain"),
  ],
  outcome: [
    ["Correct", isRight],
    ["Wrong", (play) => !isRight(play)],
    ...(plays.some((play) => play.steps.length) ? [
      ["Utterance revised", (play) => play.steps.length && play.steps[0][0] !== play.utterance],
      ["Simulator mistaken", (play) => play.steps.length && play.steps.at(-1)[1] !== play.choice],
    ] : []),
  ],
};

let matches = [];
let page = 0;

function applyFilters() {
  const words = filters.elements.words.value.trim().toLowerCase();
  const tests = Object.entries(OPTIONS).flatMap(([name, options]) => {
    const option = options[filters.elements[name].selectedIndex - 1];
    return option ? [option[1]] : [];
  });
  tests.push((play, round) => round.id.toLowerCase() === words || play.utterance.toLowerCase().includes(words));
  matches = sample.rounds
    .map((round) => ({ ...round, plays: round.plays.filter((play) => tests.every((test) => test(play, round))) }))
    .filter((round) => round.plays.length);
  const [found, all] = [matches, sample.rounds].map((rounds) => rounds.length.toLocaleString("en"));
  byId("count").textContent = `${found} of ${all} sampled rounds`;
  showPage(0);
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
}

function turnPage(step) {
  showPage(page + step);
  filters.scrollIntoView();
  byId("count").focus({ preventScroll: true });
}

function roundCard(round) {
  const board = make("div.board");
  const rows = round.plays.map((play) => {
    const speaker = make("span.speaker", ...play.speaker.split(/(?=[[_:,])/).flatMap((part) => [part, make("wbr")]));
    const button = make("button.play", speaker, utterance(play.utterance), pick(play.choice, play.target));
    button.onclick = () => select(play);
    return make("li", button);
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

  select(round.plays.findLast((play) => play.steps.length) ?? round.plays[0]);
  return make(
    "article.card.round",
    make(
      "header",
      make("h3", `${round.domain} round, ${round.listener} listener`),
      make("span.note", `seed ${round.seed} · mention ${round.mention} · ${round.id}`),
    ),
    board,
    make("div", make("p.heads", make("span", "Speaker and utterance"), make("span", "Listener")), make("ul.plays", ...rows)),
  );
}

for (const [name, options] of Object.entries(OPTIONS)) {
  filters.elements[name].append(new Option("All"), ...options.map(([label]) => new Option(label)));
}
byId("lacks-pictures").hidden = !sample.lacksPictures;
filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
applyFilters();
