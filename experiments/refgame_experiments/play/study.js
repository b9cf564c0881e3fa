// A participant's page. The server says where they are; the address holds their code.

const PAUSE_MS = 400; // of blank between rounds, so that a new round is seen to be new
const PATIENCE_MS = 1500; // before the page says that it is waiting
const TIMEOUT_MS = 10_000; // before it first asks again
const RETRY_MS = 1000;
const now = () => performance.timeOrigin + performance.now();
const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let participant = new URLSearchParams(location.search).get("participant") ?? "";
let openTrial = null;

// The browser keeps when a trial was first shown, and its answer until the server has it. So a
// reload or a new tab neither restarts the clock nor asks again.
let storage = {};
try {
  storage = localStorage ?? storage;
} catch {} // a browser that blocks storage keeps them while the page is open
const slot = (trial) => `refgame-${trial.key}`;
const recall = (trial) => JSON.parse(storage[slot(trial)] ?? "{}");
const keep = (trial, facts) => (storage[slot(trial)] = JSON.stringify({ ...facts, ...recall(trial) })); // the first stands

/** Sends until the server answers. Every action is safe to repeat. */
async function insist(action, message) {
  const advice = `${action === "answer" ? "Your answer is" : "Any answers are"} kept. Leave this page open: it keeps trying.`;
  const slow = setTimeout(showNotice, PATIENCE_MS, `Waiting for the server. ${advice}`);
  for (let timeout = TIMEOUT_MS; ; timeout = Math.min(1.5 * timeout, 6 * TIMEOUT_MS)) { // a line may just be slow
    try {
      const state = await send(action, { participant, ...message }, AbortSignal.timeout(timeout)).finally(() => clearTimeout(slow));
      showNotice("");
      return state;
    } catch (error) {
      if (!error.isPassing) throw error;
      showNotice(`${error.message} ${advice}`, true);
      await wait(RETRY_MS);
    }
  }
}

/** The state once the server has every answer that this browser has kept. */
async function deliver(state) {
  while (state.trial && recall(state.trial).answer) {
    const { trial } = state;
    state = await insist("answer", recall(trial).answer);
    delete storage[slot(trial)];
  }
  return state;
}

const look = () => insist("look").then(deliver);

function showScreen(name, focus = name) {
  for (const screen of main.querySelectorAll(".screen, .stage")) screen.hidden = screen.id !== name;
  byId(focus).focus({ preventScroll: true });
  scrollTo(0, 0);
  settle();
}

function showProgress({ code, joined, total, trial }) {
  Object.assign(byId("progress"), { max: total, value: trial?.position ?? total, hidden: !joined });
  byId("position").textContent = trial ? `Round ${trial.position + 1} of ${total}` : "";
  byId("who").replaceChildren(...(joined ? ["Code ", make("code", code)] : []));
}

function showWelcome({ total, refusal, similar }) {
  showProgress({ total });
  byId("total").textContent = total;
  byId("code").value = participant;
  byId("refusal").hidden = !participant || !refusal;
  byId("refusal").textContent = similar ? `${refusal} Did you mean ${similar}?` : refusal ?? "";
  showScreen("welcome", "code");
}

/** A slip in a code would start a second participant, or go on as someone else. */
function showConfirmation({ code, joined, total, trial, similar }) {
  const [title, text, action] =
    !joined ? ["is a new code", "Nobody has used it yet, so you will begin at round 1. If you have begun before, go back and enter the code that you used then.", "Begin"]
    : trial ? ["has already begun", `It has answered ${trial.position} of ${total} rounds. If that was not you, go back and check your code.`, "Go on"]
    : ["has finished", `All ${total} rounds are answered and saved. If that was not you, go back and check your code.`];
  showProgress({ total });
  byId("status").replaceChildren(make("code", code), ` ${title}`);
  byId("meaning").textContent = text;
  Object.assign(byId("go"), { textContent: action ?? "", hidden: !action });
  byId("go").classList.toggle("primary", !similar);
  byId("slip").hidden = !similar;
  byId("similar").textContent = `Use ${similar}`;
  byId("similar").onclick = () => enter(similar);
  showScreen("confirmation", similar ? "similar" : action ? "go" : "back");
}

async function enter(code) {
  holdInput();
  participant = code;
  const state = await look();
  (state.refusal ? showWelcome : showConfirmation)(state);
}

async function showRound(state) {
  const { trial } = state;
  showProgress(state);
  if (!state.joined) return showWelcome(state);
  if (!trial) return showScreen("thanks");

  drawBoard(byId("board"), trial.pictures, { onChoose: answer });
  byId("utterance").replaceChildren(utterance(trial.utterance));
  showHint(trial.pictures.length, "Pick a picture");
  await Promise.all([...byId("board").querySelectorAll("img")].map((image) => image.decode()));
  await new Promise(requestAnimationFrame); // which a hidden tab waits for until it is seen
  byId("trial").classList.remove("blank");
  showScreen("trial");
  keep(trial, { shownAt: now() });
  openTrial = { ...trial, ...recall(trial) };
}

function answer(choice) {
  const { key, position, shownAt } = openTrial;
  keep(openTrial, { answer: { key, position, choice, response_ms: Math.max(now() - shownAt, 0) } });
  moveOn(deliver({ trial: openTrial }));
}

async function moveOn(nextState) {
  holdInput();
  openTrial = null;
  byId("trial").classList.add("blank");
  const [state] = await Promise.all([nextState, wait(PAUSE_MS)]);
  await showRound(state);
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  enter(byId("code").value.trim());
};
byId("back").onclick = () => showWelcome({ total: byId("progress").max });
byId("go").onclick = () => {
  history.replaceState({ isConfirmed: true }, "", `?${new URLSearchParams({ participant })}`);
  moveOn(insist("join").then(deliver));
};
// A tab that was left behind must not show a round that has been answered in another.
document.onvisibilitychange = async () => {
  const shown = openTrial;
  if (document.hidden || !shown) return;
  const state = await look();
  if (openTrial === shown && state.trial?.key !== shown.key) moveOn(state);
};
onunhandledrejection = (event) => showNotice(event.reason.message, true);

navigator.serviceWorker?.register("offline.js").catch(() => {}); // the page works without it
look().then((state) => (!state.joined ? showWelcome : history.state?.isConfirmed ? showRound : showConfirmation)(state));
