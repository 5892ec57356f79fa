// Triggers and what-ifs. Python computed each of them, for every stop of the sliders.

function triggerCard(run, { ruler, moment, readings }, trigger) {
  const peak = highest(readings);
  const named = Object.entries(trigger.lines);
  const lines = named.map(([, tokens]) => ({ name: "", tokens }));
  const steps = named.length > 1 ? ` (${named.map(([name]) => name).join(", then ")})` : "";
  const top = highest([peak, ...lines.map((line) => (line.tokens <= 4 * peak ? line.tokens : 0))]);
  const label = `What ${trigger.name} reads before each turn`;
  const plot = chart({ label, height: 150, turns: run.turns.length, top, gutter: 58 }, (scales) => {
    const { fires } = trigger;
    const mark = fires && shape("path.mark", { d: triangle(scales.x(fires), scales.y(readings[fires - 1]) - 3, 6) });
    return [null, [curve("", readings, scales), levels(lines, scales), mark]];
  });
  const verdict = trigger.fires ? el("b", key("mark", `fires at turn ${trigger.fires}`)) : el("span.muted", "never fires");
  return el(
    "div.stack.trigger",
    el("div.row.spread", el("h3", trigger.name), verdict),
    el("p.muted.rule", `Reads ${ruler} at ${moment.replace("end", "the end")}. Line: ${trigger.rule}${steps}.`),
    plot,
    el("p.muted", sentence(trigger.why), trigger.line <= 0 && ` Its line is at ${figure(trigger.line)}.`),
    trigger.warnings.map((text) => el("p.warning", text)),
  );
}

function triggersSection(run) {
  const cards = el("div.small-charts");
  const control = slider("Window", run.windows, run.first_window, ({ triggers }) =>
    fill(cards, triggers.map((trigger, at) => triggerCard(run, run.curves[at], trigger))),
  );
  let lead = "When each would first compact this run. A curve is what that agent's own ruler reads before each turn.";
  if (!run.turns.some((turn) => turn.usage)) lead += " The local count stands in for server usage.";
  if (run.compactions.length) lead += " The run's own compactions are in the curves.";
  return section("triggers", "Other agents' triggers", lead, control, cards);
}

function checkCell({ kept, lost, of }) {
  if (kept === null) return el("td.check.muted", { title: "Nothing to lose" }, "–");
  if (kept) return el("td.check.good", "✓ kept");
  if (lost < of) return el("td.check.partly", `${lost} of ${of} lost`);
  return el("td.check.bad", of > 1 ? `✗ all ${of} lost` : "✗ lost");
}

function whatIfRow(run, row, choose) {
  const size = row.refusal ? "not sent" : approximate(run, figure(row.tokens));
  const fault = row.fits || row.refusal ? "" : row.tokens > row.budget ? "over: " : "unpaired: ";
  return el(
    "tr",
    { click: choose },
    el("th", { scope: "row" }, el("button.link", { "aria-pressed": false }, row.strategy)),
    el(row.fits ? "td.number" : "td.number.bad", fault, size),
    el("td.number", figure(row.compactions)),
    el("td.number", figure(row.summaries), row.stand_in && "*"),
    row.checklist.map((item) => (row.refusal ? el("td") : checkCell(item))),
  );
}

function whatIfDetail(run, row) {
  const recorded = run.recorded_sizes;
  const label = `Tokens in each request under ${row.strategy}`;
  const top = highest([...recorded, ...row.sizes, row.budget]);
  const lines = [{ name: "budget", tokens: row.budget }];
  const plot = chart({ label, height: 200, turns: run.turns.length, top, gutter: gutterFor(lines, top) }, (scales) => [
    null,
    [curve(".recorded", recorded, scales), curve("", row.sizes, scales), levels(lines, scales)],
  ]);
  const evidence = ({ item, lost, of, missing }) => [
    el("p", el("b.bad", `✗ ${item}`), el("span.muted", ` ${lost} of ${of} missing`)),
    missing.map((text) => el("pre.evidence", text)),
  ];
  const left = el(
    "div",
    el("h3", `${row.strategy} at ${figure(row.budget)} tokens`),
    el("div.row.legend", key("curve", row.strategy), key("recorded", "as recorded")),
    plot,
    [row.refusal, ...row.warnings].map((text) => text && el("p.warning", text)),
    !row.refusal && row.checklist.filter((item) => item.kept === false).map(evidence),
  );
  const sent = row.messages.filter((number) => !run.messages[number].hidden);
  const title = `Its context at turn ${row.turn}: ${counted(sent.length, "message")}`;
  return [left, !row.refusal && el("div", el("h3", title), messageList(sent.map((number) => messageCard(run, number))))];
}

function whatIfSection(run) {
  if (!run.budgets) {
    const command = el("code", "miniagent view LOG --budget 8000 --strategy ledger");
    const how = el("p.muted", "Ask for the budgets and strategies that you want: ", command);
    return section("what-if", "Under another strategy", "Not worked out for this page: each one replays the whole history.", how);
  }
  const first = run.budgets[0].rows;
  const [body, detail, footnote] = [el("tbody"), el("div.columns", { id: "what-if-detail" }), el("p.muted")];
  let chosen = run.strategy === "ledger" ? "truncate" : "ledger";
  const show = ({ rows }) => {
    const choose = (row) => () => {
      chosen = row.strategy;
      for (const button of body.querySelectorAll("button")) button.ariaPressed = button.textContent === chosen;
      fill(detail, whatIfDetail(run, row));
    };
    fill(body, rows.map((row) => whatIfRow(run, row, choose(row))));
    fill(footnote, rows.some((row) => row.stand_in) && "* No model was given. A blank stand-in takes each summary's room, so a real summary might keep more.");
    choose(rows.find((row) => row.strategy === chosen) ?? rows[0])();
  };
  const head = el(
    "tr",
    el("th", "Strategy"),
    ["Tokens", "Compactions", "Summaries"].map((name) => el("th.number", name)),
    first[0].checklist.map(({ item }) => el("th.check", sentence(item).slice(0, -1))),
  );
  const lead =
    `The last request, had the agent done the same things under each strategy: ${approximate(run, figure(first[0].before))} tokens ` +
    `uncompacted, by ${run.lab_ruler}. This is arithmetic and evidence, not what the model would have done.`;
  const control = slider("Budget", run.budgets, run.first_budget, show);
  control.append(el("span.muted", "Add others with --budget."));
  const table = wide(el("table.what-ifs", el("thead", head), body));
  return section("what-if", "Under another strategy", lead, control, table, footnote, detail);
}
