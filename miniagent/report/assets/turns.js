// The bars, the chosen turn's figures and the transcript.

const TURNS_DRAWN = 300; // of the transcript at a time, so that a long one opens at once
const HEADING_HEIGHT = 40; // pixels that a turn's heading covers at the top of the transcript

class Explorer {
  constructor(run) {
    this.run = run;
    this.turn = 0;
    this.sent = false;
    this.blocks = new Map(); // the turns that are drawn, by number
    this.chart = this.makeChart();
    this.transcript = this.makeTranscript();
    this.request = el("div", { id: "request", hidden: "" });
    this.title = el("h3");
    this.figures = el("div.stack", { id: "figures" });
    this.arrows = [-1, 1].map((by) => {
      const name = by < 0 ? "Previous turn" : "Next turn";
      return el("button", { "aria-label": name, click: () => this.choose(this.turn + by) }, by < 0 ? "←" : "→");
    });
    this.modes = ["Transcript", "What the model got"].map((name, sent) =>
      el("button", { "aria-pressed": !sent, click: () => this.show(Boolean(sent)) }, name),
    );
    const panel = el("div.stack", el("div.row.spread", this.title, el("div.row", this.arrows)), this.figures);
    const reading = el("div.stack", el("div.row", this.modes), this.transcript, this.request);
    const body = [contextLegend(run), this.chart, el("div.explorer", panel, reading)];
    this.node = section("context", "Context by turn", barsExplained(run), body);
    this.choose(1, false);
  }

  makeChart() {
    const last = this.run.turns.length;
    const box = contextChart(this.run, { height: 280 });
    Object.assign(box, { role: "slider", tabIndex: 0, ariaLabel: "Turn", ariaValueMin: 1, ariaValueMax: last });
    box.addEventListener("click", (event) => this.choose(box.turnAt(event)));
    box.addEventListener("pointermove", (event) => {
      const number = box.turnAt(event);
      const turn = this.run.turns[number - 1];
      box.title = turn ? `Turn ${number}: ${figure(sizeOf(turn))} tokens` : "";
      if (event.buttons === 1 && number !== this.turn) this.choose(number);
    });
    box.addEventListener("keydown", (event) => {
      const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
      const by = { ...moves, Home: -last, End: last }[event.key];
      if (!by || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.choose(this.turn + by);
    });
    return box;
  }

  /** Reading never changes the chosen turn, or its figures would go while their causes are being read. */
  makeTranscript() {
    const scroll = () => {
      const { scrollTop, scrollHeight, clientHeight, hidden } = this.transcript;
      if (hidden || scrollTop === this.placed) return; // the page scrolled it, not the reader
      this.placed = null;
      const edge = scrollTop + clientHeight >= scrollHeight - 1 ? Infinity : scrollTop + 60;
      const [reading] = [...this.blocks].findLast(([, block]) => block.offsetTop <= edge) ?? [this.turn];
      this.chart.point(this.turn, reading);
    };
    return el("div.scroller", { id: "transcript", tabindex: 0, "aria-label": "Transcript", scroll });
  }

  itemsOf(number) {
    const { turns, pending } = this.run;
    return number === turns.length ? [...turns.at(-1).items, ...pending] : turns[number - 1].items;
  }

  makeBlock(number) {
    const { run } = this;
    const button = el("button.link", { click: () => this.choose(number, false) }, `Turn ${number}`);
    return el(
      "div.turn.stack",
      { "data-turn": number },
      el("div.row", button, el("span.muted", `${figure(sizeOf(run.turns[number - 1]))} tokens sent`)),
      this.itemsOf(number).map((item) => transcriptItem(run, item)),
    );
  }

  /** A turn's block. If it is not drawn, the turns around it take the place of those that are. */
  blockOf(number) {
    if (this.blocks.has(number)) return this.blocks.get(number);
    const count = this.run.turns.length;
    const first = Math.max(1, Math.min(number - TURNS_DRAWN / 2, count - TURNS_DRAWN + 1));
    const last = Math.min(count, first + TURNS_DRAWN - 1);
    this.blocks = new Map();
    for (let at = first; at <= last; at++) this.blocks.set(at, this.makeBlock(at));
    this.blocks.get(this.turn)?.setAttribute("aria-current", true);
    const onward = (label, to) => el("button.link.onward", { click: () => this.choose(to) }, label);
    fill(
      this.transcript,
      first > 1 && onward(`Show the turns before ${figure(first)}`, first - 1),
      [...this.blocks.values()],
      last < count && onward(`Show the turns after ${figure(last)}`, last + 1),
    );
    return this.blocks.get(number);
  }

  choose(wanted, follow = true) {
    const { run } = this;
    this.blocks.get(this.turn)?.removeAttribute("aria-current");
    this.turn = Math.max(1, Math.min(run.turns.length, wanted));
    const [turn, block] = [run.turns[this.turn - 1], this.blockOf(this.turn)];
    block.setAttribute("aria-current", true);
    this.chart.point(this.turn);
    this.chart.ariaValueNow = this.turn;
    this.chart.ariaValueText = `Turn ${this.turn}, ${figure(sizeOf(turn))} tokens`;
    this.title.textContent = `Turn ${this.turn} of ${run.turns.length}`;
    this.arrows[0].disabled = this.turn === 1;
    this.arrows[1].disabled = this.turn === run.turns.length;
    const result = largestResult(run, contextAfter(run, turn.step), (message) => message.tokens);
    const click = () => this.findInTranscript(result);
    fill(
      this.figures,
      whatWasAdded(run, this.turn, (number) => this.findInTranscript(number)),
      turnFigures(run, turn),
      result !== undefined &&
        el("button.link", { click }, `Largest result here: ${approximate(run, counted(run.messages[result].tokens, "token"))}`),
    );
    if (this.sent) {
      fill(this.request, requestAsSent(run, this.turn));
    } else {
      if (follow) this.transcript.scrollTop = block.offsetTop;
      this.placed = this.transcript.scrollTop; // a scroll event that is still on its way must not undo this
    }
  }

  show(sent) {
    this.sent = sent;
    this.transcript.hidden = sent;
    this.request.hidden = !sent;
    this.modes.forEach((button, at) => button.setAttribute("aria-pressed", at === Number(sent)));
    this.choose(this.turn);
  }

  /** Opens a message in full and brings it into view. With `whole`, the longest text that it was cut from. */
  reveal(number, whole) {
    const scroller = this.transcript;
    const card = scroller.querySelector(`[data-message="${number}"]`);
    scroller.querySelector(".found")?.classList.remove("found");
    card.classList.add("found");
    const longest = whole && card.querySelector(".whole");
    if (longest) longest.unfold();
    else card.querySelector(".body .text")?.expand();
    card.tabIndex = -1;
    card.focus({ preventScroll: true });
    scroller.scrollTop = card.offsetTop - HEADING_HEIGHT;
    this.placed = this.transcript.scrollTop;
    scroller.scrollIntoView({ block: "nearest" });
  }

  turnHolding(number) {
    return this.run.turns.findIndex((_, at) => this.itemsOf(at + 1).some((item) => item.message === number)) + 1;
  }

  /** The chosen turn stays, so that its list of what was added stays too. */
  findInTranscript(form, whole = false) {
    const number = this.run.messages[form].original ?? form;
    const turn = this.turnHolding(number);
    if (!turn) return openCompaction(compactionThatWrote(this.run, form, this.turn));
    this.show(false);
    this.blockOf(turn);
    this.reveal(number, whole);
    this.chart.point(this.turn, turn);
  }

  /** Chooses the message's own turn too. */
  goTo(number, whole = false) {
    this.choose(this.turnHolding(number));
    this.findInTranscript(number, whole);
  }

  goToTurn(number) {
    this.choose(number);
    this.node.scrollIntoView();
  }
}
