// The page: a table of all the runs when there are several, then one run in full.

const checkClass = (run) => ({ true: ".good", false: ".bad" })[run.outcome?.check_passed] ?? "";

function badges(run) {
  const plain = [
    run.imported && `imported: ${run.source}`,
    !run.scripted && run.model,
    run.strategy && `strategy: ${run.strategy}`,
    run.budget && `budget: ${figure(run.budget)}`,
    run.window && `window: ${figure(run.window)}`,
    run.profile && `profile: ${run.profile}`,
  ];
  const scripted = run.scripted && el("span.badge.warning", "Scripted: no model wrote these replies");
  const outcome = run.outcome && el(`span.badge${checkClass(run)}`, run.outcome.text);
  return el("div.row", scripted, outcome, plain.map((text) => text && el("span.badge", text)));
}

function tiles(run, explorer) {
  const tile = (name, value, detail, click) =>
    el(click ? "button.tile" : "div.tile", click ? { click } : {}, el("span.muted", name), el("b", value), el("span.muted.clip", detail));
  const peak = largest(run.turns, sizeOf);
  const turn = run.turns.indexOf(peak) + 1;
  const result = largestResult(run, run.history, wholeTokens);
  const findResult = () => explorer.goTo(result, true);
  const [message, made] = [run.messages[result], run.compactions[0]];
  return el(
    "div.tiles",
    tile("Turns", figure(run.turns.length), counted(run.history.length, "message")),
    tile("Largest request", figure(sizeOf(peak)), `turn ${turn}, ${peak.usage ? "server usage" : "local count"}`, () => explorer.choose(turn)),
    tile("Largest result", message ? approximate(run, figure(wholeTokens(message)), message.output_sampled) : "0", message?.about ?? "no calls", message && findResult),
    tile("Compactions", figure(run.compactions.length), made ? `first ${whenMade(run, made).toLowerCase()}` : "none", made && (() => openCompaction(0))),
  );
}

function runPage(run, heading) {
  const header = el("header", el(heading, run.name), badges(run), run.warnings.map((text) => el("p.warning", text)));
  const skipped = run.skipped && el("footer", `Records in the log that are not shown: ${run.skipped}.`);
  if (!run.turns.length) {
    const items = el("div.stack", run.pending.map((item) => transcriptItem(run, item)));
    return [header, section("context", "Messages", "No request was made.", items), compactionsSection(run), skipped];
  }
  const explorer = new Explorer(run);
  const recorded = [explorer.node, compactionsSection(run), actionsSection(run, explorer), timeSection(run, explorer)];
  return [header, tiles(run, explorer), recorded, triggersSection(run), whatIfSection(run), skipped];
}

function sideBySide(runs) {
  const row = (name, value) => el("tr", el("th", { scope: "row" }, name), runs.map((run) => el("td", value(run))));
  const table = el(
    "table",
    el("thead", el("tr", el("td"), runs.map((run) => el("th", { scope: "col" }, run.name)))),
    el(
      "tbody",
      row("Replies", (run) => (run.scripted ? el("span.badge.warning", "Scripted") : run.model || "not recorded")),
      row("Strategy", (run) => (run.strategy ?? "the agent's own") + (run.budget ? `, budget ${figure(run.budget)}` : "")),
      Object.keys(runs[0].facts).map((name) => row(name, (run) => (name === "Outcome" ? el(`b${checkClass(run)}`, run.facts[name]) : run.facts[name]))),
    ),
  );
  const drawn = runs.filter((run) => run.turns.length);
  const scale = { height: 210, gutter: 0, top: highest(drawn.map(topOf)), turns: highest(drawn.map((run) => run.turns.length)) };
  const charts = el("div.columns", drawn.map((run) => el("div", el("h3", run.name), contextChart(run, scale))));
  const lead = "One run each shows what can happen, not how often. The charts share their scales.";
  return section("side-by-side", "Side by side", lead, wide(table), contextLegend(...runs), charts);
}

function start({ runs, redacted, heading, back }) {
  const several = runs.length > 1;
  const current = el("div.run");
  const tabs = runs.map((run, at) => el("button", { click: () => open(at) }, run.name));
  const open = (at) => {
    tabs.forEach((tab, other) => tab.setAttribute("aria-pressed", other === at));
    fill(current, runPage(runs[at], several ? "h2" : "h1"));
  };
  open(back ? runs.length - 1 : 0); // of a study's pair, the compacted run is the one to read
  fill(
    document.querySelector("main"),
    back ? el("p.brand", el("a", { href: back }, "← Back to the report")) : el("p.brand", "miniagent view"),
    several && [el("h1", heading || counted(runs.length, "run")), sideBySide(runs), el("nav.row", { "aria-label": "Runs" }, tabs)],
    current,
    redacted && el("footer", "Home paths and key-like strings were replaced."),
  );
}

start(JSON.parse(document.getElementById("data").textContent));
