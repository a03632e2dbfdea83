// Zoom, search and tooltips for the flame graphs of a picture. svg_flame.c writes their data.
// A name is only ever set as textContent, so nothing in one can become markup.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const SHORTEST_LABEL = 3;
const CALLERS_KEPT = 2;
const CHANGE_STEPS = [0.05, 0.2, 0.5, 0.9];

const SCALES = {
  ns: { ratio: 1000, names: ["ns", "us", "ms", "s"] },
  bytes: { ratio: 1024, names: [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"] },
};

function rounded(number) {
  return String(number >= 100 ? Math.round(number) : Number(number.toPrecision(3)));
}

function amountText(amount, unit) {
  if (unit === "share") return `${rounded(amount * 100)}%`;
  const [, base, perSecond = ""] = unit.match(/^(.*?)(\/s)?$/);
  const scale = SCALES[base];
  if (!scale) return rounded(amount) + (base === "" || base === "1" ? "" : ` ${base}`) + perSecond;
  let step = 0;
  for (; step + 1 < scale.names.length && amount + 0.5 >= scale.ratio; step++) {
    amount /= scale.ratio;
  }
  return rounded(amount) + scale.names[step] + perSecond;
}

function append(parent, namespace, tag, attributes = {}, text = "") {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Matches the words as they stand, so that `operator[]` is found, and also as a pattern.
// Case matters only when some letter is a capital.
function matcherFor(words) {
  if (!words) return () => false;
  const ignoresCase = words === words.toLowerCase();
  const holdsWords = (name) => (ignoresCase ? name.toLowerCase() : name).includes(words);
  try {
    const pattern = new RegExp(words, ignoresCase ? "i" : "");
    return (name) => holdsWords(name) || pattern.test(name);
  } catch {
    return holdsWords;
  }
}

// Frames are numbered callers first, so all that one calls lie between it and its `end`.
function readFrames(panel) {
  const numbers = JSON.parse(panel.querySelector(".nodes").textContent);
  const count = numbers.length / 3;
  const parents = new Int32Array(count);
  const ends = new Int32Array(count).fill(count);
  const open = [];
  for (let frame = 0; frame < count; frame++) {
    while (open.length > numbers[3 * frame]) ends[open.pop()] = frame;
    parents[frame] = open.length ? open[open.length - 1] : -1;
    open.push(frame);
  }
  return {
    count,
    parents,
    ends,
    depth: (frame) => numbers[3 * frame],
    name: (frame) => numbers[3 * frame + 1],
    total: (frame) => numbers[3 * frame + 2],
  };
}

function readNames(panel) {
  return panel.querySelector(".names").textContent.split("\n").map((line) => {
    const [kind, shade] = line.split(" ", 2);
    const style = `${kind} ${shade}`;
    return { style, text: line.slice(style.length + 1), isFound: false };
  });
}

// In a comparison, each frame's total in the run that does not give the widths.
function readOthers(panel) {
  const data = panel.querySelector(".others");
  return data && { side: data.dataset.side, totals: JSON.parse(data.textContent) };
}

class FlameGraph {
  constructor(panel) {
    const { unit, ...sizes } = panel.dataset;
    this.unit = unit;
    this.sizes = Object.fromEntries(Object.entries(sizes).map(([key, size]) => [key, +size]));
    this.frames = readFrames(panel);
    this.names = readNames(panel);
    this.others = readOthers(panel);
    this.layer = panel.querySelector(".frames");
    this.details = panel.querySelector(".details");
    this.frameOfBox = new WeakMap();
    this.addToolbar(panel);
    this.layer.addEventListener("click", ({ target }) => {
      if (this.frameOfBox.has(target)) this.zoom(this.frameOfBox.get(target));
    });
    this.layer.addEventListener("mouseover", ({ target }) => {
      if (this.frameOfBox.has(target)) this.showDetails(this.frameOfBox.get(target));
    });
    this.layer.addEventListener("mouseleave", () => this.showHint());
    panel.classList.add("live");
    this.showHint();
    this.zoom(0);
  }

  addToolbar(panel) {
    const { left, width, toolbar } = this.sizes;
    const place = { x: left + width / 4, y: toolbar, width: (width * 3) / 4, height: 28 };
    const holder = append(panel, SVG, "foreignObject", place);
    const bar = append(holder, HTML, "div", { class: "toolbar" });
    this.matched = append(bar, HTML, "output");
    this.resetButton = append(bar, HTML, "button", {}, "Reset zoom");
    this.searchBox = append(bar, HTML, "input", { type: "search", placeholder: "Search (/)" });
    this.resetButton.addEventListener("click", () => this.zoom(0));
    this.searchBox.addEventListener("input", () => this.search(this.searchBox.value));
  }

  showHint() {
    this.details.classList.add("note");
    this.details.textContent = "Click a frame to zoom. Press / to search, and Esc to start over.";
  }

  // The figures go first, since a long name runs off the picture.
  showDetails(frame) {
    const { total, ends } = this.frames;
    let own = total(frame);
    for (let child = frame + 1; child < ends[frame]; child = ends[child]) {
      own -= total(child);
    }
    // Fractions leave a speck behind where nothing should be.
    own = own < total(frame) * 1e-12 ? 0 : own;
    this.details.classList.remove("note");
    this.details.textContent =
      `${this.describeFrame(frame)}, itself ${this.describe(own)}: ${this.nameOf(frame).text}`;
  }

  describeFrame(frame) {
    const own = this.describe(this.frames.total(frame));
    const { side, totals } = this.others ?? {};
    return side ? `${own}, ${side} ${amountText(totals[frame], this.unit)}` : own;
  }

  styleOf(frame) {
    if (!this.others) return this.nameOf(frame).style;
    const own = this.frames.total(frame);
    const other = this.others.totals[frame];
    const change = Math.abs(own - other) / Math.max(own, other);
    const level = CHANGE_STEPS.filter((step) => change >= step).length;
    const hasGrown = own > other === (this.others.side === "before");
    return level ? `${hasGrown ? "more" : "less"} d${level}` : "same";
  }

  nameOf(frame) {
    return this.names[this.frames.name(frame)];
  }

  describe(amount) {
    const share = amountText(amount / this.frames.total(0), "share");
    return `${amountText(amount, this.unit)} (${share})`;
  }

  zoom(frame) {
    this.focus = frame;
    this.resetButton.disabled = frame === 0;
    this.draw();
  }

  // A stack counts once, however many of its frames match, and however narrow they are.
  search(words) {
    const matches = matcherFor(words);
    this.names.forEach((name, index) => (name.isFound = index > 0 && matches(name.text)));
    let amount = 0;
    for (let frame = 0; frame < this.frames.count; ) {
      const { isFound } = this.nameOf(frame);
      amount += isFound ? this.frames.total(frame) : 0;
      frame = isFound ? this.frames.ends[frame] : frame + 1;
    }
    this.matched.textContent = words ? `matched ${this.describe(amount)}` : "";
    this.draw();
  }

  startOver() {
    this.searchBox.value = "";
    this.searchBox.blur();
    this.search("");
    this.zoom(0);
  }

  // Where the graph is too low for what the focus calls, its further callers give up their rows.
  draw() {
    const { depth, parents, ends, total } = this.frames;
    const { left, width, rows, narrowest } = this.sizes;
    const scale = width / total(this.focus);
    let deepest = 0;
    for (let frame = this.focus; frame < ends[this.focus]; ) {
      const isSeen = total(frame) * scale >= narrowest;
      deepest = isSeen ? Math.max(deepest, depth(frame)) : deepest;
      frame = isSeen ? frame + 1 : ends[frame];
    }
    const hidden = Math.max(0, Math.min(deepest - rows, depth(this.focus) - CALLERS_KEPT - 1));
    this.layer.replaceChildren();
    for (let frame = parents[this.focus]; frame >= 0; frame = parents[frame]) {
      const row = frame ? depth(frame) - hidden : 0;
      if (row > 0 || !frame) this.drawFrame(frame, left, row, width).classList.add("caller");
    }
    this.drawTower(this.focus, left, depth(this.focus) - hidden, scale);
  }

  drawTower(frame, x, row, scale) {
    const { ends, total } = this.frames;
    const { root, step, rows, cut, narrowest } = this.sizes;
    const width = total(frame) * scale;
    if (width < narrowest) return;
    if (row > rows) {
      const y = root - rows * step - cut;
      append(this.layer, SVG, "rect", { class: "cut", x, y, width, height: cut });
      return;
    }
    this.drawFrame(frame, x, row, width);
    for (let child = frame + 1; child < ends[frame]; child = ends[child]) {
      this.drawTower(child, x, row + 1, scale);
      x += total(child) * scale;
    }
  }

  drawFrame(frame, x, row, width) {
    const { root, step, inset, baseline, letter } = this.sizes;
    const { text, isFound } = this.nameOf(frame);
    const style = this.styleOf(frame);
    const y = root - row * step;
    const look = isFound ? `${style} found` : style;
    const box = append(this.layer, SVG, "rect", { class: look, x, y, width, height: step - 1 });
    append(box, SVG, "title", {}, `${text}: ${this.describeFrame(frame)}`);
    this.frameOfBox.set(box, frame);
    const room = Math.floor((width - 2 * inset) / letter);
    if (room >= SHORTEST_LABEL) {
      const letters = [...text];
      const label = letters.length <= room ? text : `${letters.slice(0, room - 1).join("")}\u2026`;
      append(this.layer, SVG, "text", { class: "label", x: x + inset, y: y + baseline }, label);
    }
    return box;
  }
}

const graphs = [...document.querySelectorAll(".flame")].map((panel) => new FlameGraph(panel));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    graphs.forEach((graph) => graph.startOver());
  } else if (event.key === "/" && event.target.localName !== "input") {
    event.preventDefault();
    const inView = graphs.find((graph) => graph.layer.getBoundingClientRect().bottom > 0);
    inView?.searchBox.focus();
  }
});
