// Free play. The server holds the game, and each reply is all that there is to show.

const PATIENCE_MS = 700;
const WAITING = "Waiting for the server. An agent is trained on its first use, which can take minutes; the terminal shows how far it is.";
const RESTARTED = "The server was restarted and the last game ended with it, so this is a new game.";
const setup = byId("setup").elements;
const MENUS = ["speaker", "listener", "domain"];
let game = {};
let isBusy = false;

const chosenSetup = () => Object.fromEntries(["role", ...MENUS].map((name) => [name, setup[name].value]));
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const isChanged = () => !isSame(chosenSetup(), game.setup);

async function act(action, message, news) {
  if (isBusy) return;
  isBusy = true;
  holdInput();
  const slow = setTimeout(showNotice, PATIENCE_MS, WAITING);
  const before = chosenSetup();
  let state;
  try {
    state = await send(action, { turn: game.turn, ...message });
    if (game.server && state.server !== game.server) news = RESTARTED;
    showNotice(news ?? state.notice);
  } catch (error) {
    showNotice(error.message, true);
  }
  clearTimeout(slow);
  isBusy = false;

  const meanwhile = Object.entries(chosenSetup()).filter(([name, value]) => value !== before[name]);
  if (state) show(state);
  else if (game.setup) setup.role.value = game.setup.role;
  for (const [name, value] of meanwhile) setup[name].value = value; // chosen while the server worked
  if (game.menus) explainMenus();
  settle();
  if (meanwhile.some(([name]) => name === "role") || (state && !state.setup)) setUp(news ?? state?.notice);
}

const setUp = (news) => act("set_up", chosenSetup(), news);
const nextRound = () => (isChanged() ? setUp() : act("deal"));

/** A choice that the person has made and not yet applied stays. */
function showMenus(state) {
  const wanted = state.setup && !isSame(state.setup, game.setup) ? state.setup : chosenSetup();
  for (const menu of MENUS) {
    const names = state.menus[menu].map(([name]) => name);
    if (state.server !== game.server) setup[menu].replaceChildren(...names.map((name) => new Option(name, name)));
    setup[menu].selectedIndex = Math.max(names.indexOf(wanted[menu]), 0);
  }
  setup.role.value = state.setup?.role ?? wanted.role;
  byId("domain-field").hidden = byId("about-domains").hidden = setup.domain.length === 1;
}

function explainMenus() {
  const listens = setup.role.value === "listen";
  for (const menu of MENUS) setup[menu].nextElementSibling.textContent = game.menus[menu][setup[menu].selectedIndex]?.[1];
  byId("speaker-field").hidden = !listens;
  byId("listener-label").textContent = listens ? "Listener that it is made for" : "Listener";
  byId("pending").hidden = !game.setup || !isChanged();
  byId("apply").classList.toggle("primary", isChanged());
}

function show(state) {
  const isNewRound = state.dealtAt !== game.dealtAt || state.server !== game.server;
  showMenus(state);
  game = state;
  byId("stage").hidden = !game.setup;
  byId("outcome").hidden = game.choice === undefined;
  showProgress(game.progress);
  if (!game.setup) return;

  const listens = game.setup.role === "listen";
  const isOver = game.choice !== undefined;
  byId("tally").textContent = game.played ? `${game.won} of ${game.played} right` : "";
  byId("utterance").hidden = !listens;
  byId("utterance").replaceChildren(listens ? utterance(game.utterance) : "");
  byId("say").hidden = listens;
  byId("words").readOnly = byId("send").disabled = !game.canSay;
  byId("words").maxLength = game.longestText;
  if (isNewRound) byId("words").value = listens ? "" : game.utterance ?? "";

  const onChoose = listens && !isOver ? (choice) => act("choose", { choice }) : undefined;
  drawBoard(byId("board"), game.pictures, { ...game, chooser: listens ? "You" : "Listener", onChoose });
  if (onChoose) showHint(game.pictures.length, "Pick the picture that the speaker means");
  else if (listens) byId("hint").textContent = "";
  else if (isOver) byId("hint").textContent = `${game.scores ? SCORES_NOTE : ""} ${game.canSay ? "You can try other words, but your first try counts." : "It has now learned from this round."}`;
  else byId("hint").textContent = `Describe picture ${game.target + 1} so that the listener picks it. It sees no marks or numbers.`;
  if (isOver) showOutcome(listens);

  // A touch screen's keyboard would cover the result.
  const types = !listens && !(isOver && matchMedia("(hover: none)").matches);
  byId(types ? "words" : isOver && listens ? "next" : "stage").focus({ preventScroll: true });
  if (isOver) byId("next").scrollIntoView({ block: "nearest" });
  else if (isNewRound) scrollTo(0, 0);
}

function showOutcome(listens) {
  const isRight = game.choice === game.target;
  byId("verdict").className = isRight ? "right" : "wrong";
  const [won, lost] = listens ? ["Right", `It was ${game.target + 1}`] : ["Understood", `It chose ${game.choice + 1}`];
  byId("verdict").textContent = game.error ? "Round lost" : isRight ? won : lost;
  byId("next").textContent = game.progress?.byPicture ? "Next game" : "Next round";
  const parts = [];
  if (game.error) parts.push(make("h3", "Your partner gave no usable answer"), make("p", game.error));
  if (game.progress) parts.push(make("h3", game.progress.byPicture ? "The game is over" : "The game so far"), repetitionsTable(game.progress.byRepetition));
  if (game.words?.length) parts.push(make("h3", "What each word did"), wordsTable(game.words), make("p.note", WORDS_NOTE));
  if (game.steps?.length) parts.push(make("h3", "How the speaker got there"), stepsTable(game.steps, game.target), make("p.note", STEPS_NOTE));
  if (game.human && game.human !== game.utterance) parts.push(make("h3", "What the dataset says for this picture"), make("p", utterance(game.human)));
  byId("details").replaceChildren(...parts);
}

function showProgress(progress) {
  byId("place").textContent = progress ? `Round ${progress.round} of ${progress.rounds} · repetition ${progress.repetition}` : "";
  byId("about-games").hidden = !progress;
  byId("names").hidden = !progress?.byPicture;
  const rows = (progress?.byPicture ?? []).map(([picture, said]) => make(
    "div.named",
    make("span.frame", picture.src ? image(picture.src) : make("span.name", picture.name)),
    make("ol", ...said.map(([text, isRight]) => make("li", utterance(text), !isRight && make("span.pick.wrong", "missed")))),
  ));
  byId("names").replaceChildren(make("h2", "What each picture was called"), ...rows);
}

function repetitionsTable(repetitions) {
  const row = (cell, ...values) => make("tr", ...values.map((value) => make(cell, value)));
  const rows = repetitions.map(([number, won, played, words]) => row("td", number, `${won} of ${played}`, words.toFixed(1)));
  return make("table.repetitions", make("thead", row("th", "Repetition", "Right", "Words a round")), make("tbody", ...rows));
}

const SCORES_NOTE = "Bars are the listener’s scores; it picks the highest.";
const WORDS_NOTE = "How far each word moved the target’s score ahead of the best other picture’s, compared with leaving it out. An “unknown” word acts just as any word that the listener has never learned.";
const STEPS_NOTE = "The speaker tries each draft on its simulator, its own model of a listener, and revises it until the simulator picks the target.";

function wordsTable(words) {
  const most = Math.max(...words.map(([, gain]) => Math.abs(gain))) || 1;
  return make("table.words", ...words.map(([word, gain, movesScores, isUnknown]) => {
    const name = make("td", utterance(word), isUnknown && make("small.unknown", "unknown"));
    if (!movesScores) return make("tr.idle", name, Object.assign(make("td", "no effect"), { colSpan: 2 }));
    const bar = make(`span.pull.${gain < 0 ? "wrong" : "right"}`);
    bar.style.setProperty("--share", Math.abs(gain) / most);
    const figure = (gain < 0 ? "" : "+") + rounded(gain, most);
    return make("tr", name, make("td", bar), make("td", /[1-9]/.test(figure) ? figure : "≈ 0"));
  }));
}

function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit(byId("setup"), setUp);
onSubmit(byId("say"), () => act("say", { text: byId("words").value }));
byId("words").onkeydown = (event) => {
  // Once these words have had their answer, Enter moves on.
  if (event.key !== "Enter" || event.isComposing || byId("words").value !== game.utterance) return;
  event.preventDefault();
  if (!event.repeat) byId("next").click();
};
// A speaker's typing goes into the box, unless the key means something where the focus is.
document.addEventListener("keydown", (event) => {
  const isTyping = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
  if (isTyping && game.setup?.role === "speak" && !event.target.matches(event.key === " " ? "input, select, button" : "input, select")) byId("words").focus();
});
// A menu waits to be applied: arrowing through it would train every agent on the way.
byId("setup").onchange = explainMenus;
for (const role of setup.role) role.onchange = () => setUp();
byId("next").onclick = nextRound;
act("look");
