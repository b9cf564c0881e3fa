// Free play. The server holds the game, and each reply is all that there is to show.

const PATIENCE_MS = 700;
const setup = byId("setup");
let game = {};
let isBusy = false;

async function act(action, message) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = true;
  const slow = setTimeout(() => (byId("busy").hidden = false), PATIENCE_MS);
  try {
    const state = await send(action, { turn: game.turn, ...message });
    showProblem("");
    show(state);
  } catch (error) {
    showProblem(error.message);
    if (game.menus) show(game); // so that the menus go on naming who plays
  } finally {
    clearTimeout(slow);
    byId("busy").hidden = true;
    document.body.ariaBusy = isBusy = false;
  }
}

function setUp() {
  const places = Object.keys(game.menus).map((menu) => [menu, setup.elements[menu].selectedIndex]);
  return act("set_up", { role: setup.elements.role.value, ...Object.fromEntries(places) });
}

function show(state) {
  const isNewTurn = state.turn !== game.turn;
  game = state;
  for (const [menu, names] of Object.entries(game.menus)) {
    setup.elements[menu].replaceChildren(...names.map((name) => new Option(name)));
    setup.elements[menu].selectedIndex = game.setup?.[menu] ?? 0;
  }
  if (!game.setup) return;

  const listens = game.setup.role === "listen";
  const isOver = game.choice !== undefined;
  setup.elements.role.value = game.setup.role;
  byId("apply").classList.remove("primary");
  byId("speaker-field").hidden = !listens;
  byId("listener-label").textContent = listens ? "Made for the listener" : "Listener";
  byId("tally").textContent = game.played ? `${game.won} of ${game.played} right` : "";

  byId("utterance").hidden = !listens;
  byId("utterance").replaceChildren(listens ? utterance(game.utterance) : "");
  byId("say").hidden = listens;
  byId("words").maxLength = game.longestText;
  if (isNewTurn) byId("words").value = listens ? "" : game.utterance ?? "";

  const onChoose = listens && !isOver ? (choice) => act("choose", { choice }) : undefined;
  drawBoard(byId("board"), game.pictures, { ...game, chooser: listens ? "You" : "Listener", onChoose });
  if (onChoose) showHint(game.pictures.length);
  else if (listens) byId("hint").textContent = "";
  else if (isOver) byId("hint").textContent = "You can try other words. Your first try is the one that counts.";
  else byId("hint").textContent = `Get the listener to choose picture ${game.target + 1}.`;

  byId("outcome").hidden = !isOver;
  if (isOver) showOutcome(listens);
  byId(isOver ? "next" : listens ? "stage" : "words").focus();
}

function showOutcome(listens) {
  const isRight = game.choice === game.target;
  byId("verdict").className = isRight ? "right" : "wrong";
  const [won, lost] = listens ? ["Right", `It was ${game.target + 1}`] : ["Understood", `It chose ${game.choice + 1}`];
  byId("verdict").textContent = isRight ? won : lost;
  const parts = [];
  if (game.words?.length) parts.push(make("h3", "How it took your words"), wordsTable(game.words), make("p.note", WORDS_NOTE));
  if (game.steps?.length) parts.push(make("h3", "How the speaker got there"), stepsTable(game.steps, game.target));
  if (game.human !== game.utterance) parts.push(make("h3", "In the dataset"), make("p", utterance(game.human)));
  byId("details").replaceChildren(...parts);
}

const WORDS_NOTE = "What each word adds to the target’s lead over its best rival, against an unknown word in its place.";

function wordsTable(words) {
  const most = Math.max(...words.map(([, help]) => Math.abs(help))) || 1;
  return make("table.words", ...words.map(([text, help, isHeard]) => {
    if (!isHeard) {
      return make("tr.unheard", make("td", utterance(text)), Object.assign(make("td", "unknown or ignored"), { colSpan: 2 }));
    }
    const bar = make(`span.pull.${help < 0 ? "wrong" : "right"}`);
    bar.style.setProperty("--share", Math.abs(help) / most);
    const figure = (help < 0 ? "" : "+") + rounded(help, most);
    return make("tr", make("td", utterance(text)), make("td", bar), make("td", figure));
  }));
}

function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit(setup, setUp);
onSubmit(byId("say"), () => act("say", { text: byId("words").value }));
// A menu waits for the button: arrowing through it would train every agent on the way.
setup.onchange = () => byId("apply").classList.add("primary");
for (const role of setup.elements.role) role.onchange = setUp;
byId("next").onclick = () => act("deal");
act("look").then(() => game.menus && !game.setup && setUp());
