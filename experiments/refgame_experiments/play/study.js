// A participant's page. The server says where they are; the address holds their code.

const PAUSE_MS = 400; // between rounds, so that a double click cannot answer two
const RETRY_MS = 1000;
const now = () => performance.timeOrigin + performance.now();
const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let participant = new URLSearchParams(location.search).get("participant") ?? "";

function showScreen(name) {
  for (const screen of ["welcome", "trial", "thanks"]) byId(screen).hidden = screen !== name;
}

async function insist(action, message) {
  for (;;) {
    try {
      const state = await send(action, { participant, ...message });
      showProblem("");
      return state;
    } catch (error) {
      showProblem(error.isPassing ? `${error.message} Please wait: this page keeps trying.` : error.message);
      if (!error.isPassing) throw error;
      await wait(RETRY_MS);
    }
  }
}

async function show({ joined, total, trial }) {
  const done = trial?.position ?? (joined ? total : 0);
  Object.assign(byId("progress"), { max: total, value: done, hidden: !joined });
  byId("position").textContent = trial ? `Round ${done + 1} of ${total}` : "";
  if (trial) return showTrial(trial);
  byId("board").replaceChildren();
  byId("total").textContent = total;
  byId("code").value = participant;
  showScreen(joined ? "thanks" : "welcome");
  byId(joined ? "thanks" : "code").focus();
}

async function showTrial({ position, utterance: text, pictures }) {
  // The tab's history outlives a reload, which so neither restarts the clock nor drops a choice.
  const kept = history.state?.position === position ? history.state : {};
  if (kept.answer) return submit(kept.answer);

  let shownAt = null;
  drawBoard(byId("board"), pictures, {
    onChoose(choice) {
      if (shownAt === null) return;
      const answer = { position, choice, response_ms: Math.max(now() - shownAt, 0) };
      shownAt = null;
      history.replaceState({ position, answer }, "");
      submit(answer);
    },
  });
  byId("utterance").replaceChildren(utterance(text));
  showHint(pictures.length);
  await Promise.all([...byId("board").querySelectorAll("img")].map((image) => image.decode()));
  await new Promise(requestAnimationFrame); // which a hidden tab waits for until it is seen
  showScreen("trial");
  byId("trial").classList.remove("blank");
  byId("trial").focus({ preventScroll: true });
  scrollTo(0, 0);
  shownAt = kept.shownAt ?? now();
  history.replaceState({ position, shownAt }, "");
}

async function submit(answer) {
  byId("trial").classList.add("blank");
  const [state] = await Promise.all([insist("answer", answer), wait(PAUSE_MS)]);
  history.replaceState(null, "");
  show(state);
}

byId("welcome").onsubmit = async (event) => {
  event.preventDefault();
  byId("start").disabled = true;
  participant = byId("code").value.trim();
  try {
    const state = await insist("join");
    history.replaceState(null, "", `?${new URLSearchParams({ participant })}`);
    await show(state);
  } finally {
    byId("start").disabled = false;
  }
};
// A tab that was left behind must not show a round that has been answered in another.
document.onvisibilitychange = async () => {
  const position = history.state?.position;
  if (document.hidden || position === undefined) return;
  const state = await insist("look");
  const isWaiting = history.state?.position === position && !history.state.answer;
  if (isWaiting && state.trial?.position !== position) show(state);
};
insist("look").then(show);
