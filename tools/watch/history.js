// The timeline of a recording, and the details of the span that is selected on it. page.c writes
// the data, and flame.js has FlameGraph and the helpers. A name is only ever set as textContent.
"use strict";

const recording = JSON.parse(document.getElementById("recording").textContent);
const { names, slices, incidents } = recording;

const MARKS_HEIGHT = 18;
const LANE_HEIGHT = 28;
const LANE_GAP = 18; // above each, for its name
const AXIS_HEIGHT = 22;
const LABEL_ROOM = 150;
const ROWS_SHOWN = 20;
const FRAME_KINDS = ["user", "language", "kernel", "other"];

const html = (parent, tag, attributes, text) => append(parent, HTML, tag, attributes, text);
const svg = (parent, tag, attributes, text) => append(parent, SVG, tag, attributes, text);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function timeText(time) {
  const local = time - new Date(time).getTimezoneOffset() * 60000;
  return new Date(local).toISOString().slice(0, 19).replace("T", " ");
}

function lengthText(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  const parts = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
  const [size, letter] = parts.find(([each]) => seconds >= each) ?? parts[3];
  return rounded(seconds / size) + letter;
}

// Slices stand side by side in the order of recording, so a clock that was set back draws nothing
// twice. A gap takes room, but only so much, so that a month's pause does not hide the rest.
function placeSlices() {
  const longestGap = slices.reduce((sum, { from, until }) => sum + until - from, 0) / 10;
  slices.forEach((slice, index) => {
    const before = slices[index - 1];
    slice.left = before ? before.right + clamp(slice.from - before.until, 0, longestGap) : 0;
    slice.right = slice.left + slice.until - slice.from;
  });
  for (const incident of incidents) {
    const meets = (slice) =>
      slice.session === incident.session && slice.until > incident.from && slice.from < incident.until;
    incident.first = slices.findIndex(meets);
    incident.last = slices.findLastIndex(meets);
  }
}

function addUsageTable(parent, title, chosen, part, covered) {
  const totals = new Map();
  for (const [name, time, resident, read, written] of chosen.flatMap((slice) => slice[part])) {
    const total = totals.get(name) ?? [names[name], 0, 0, 0, 0, 0];
    totals.set(name, [total[0], total[1] + time / 1e6 / covered, total[2] + time,
      Math.max(total[3], resident), total[4] + read, total[5] + written]);
  }
  if (!totals.size) return;
  html(parent, "h3", {}, title);
  const table = html(html(parent, "div", { class: "scroll" }), "table", { id: part });
  const headings = html(html(table, "thead"), "tr");
  const body = html(table, "tbody");
  const columns = [["name"], ["cpu", "share"], ["time", "ns"], ["rss", "bytes"], ["read", "bytes"],
    ["written", "bytes"]];
  const fill = (sorted) => {
    [...headings.cells].forEach((cell, index) =>
      cell.setAttribute("aria-sort", index === sorted ? "descending" : "none"));
    body.replaceChildren();
    const rows = [...totals.values()].sort((a, b) => b[sorted] - a[sorted] || 0);
    for (const row of rows.slice(0, ROWS_SHOWN)) {
      const line = html(body, "tr");
      html(line, "td", { class: "instance" }, row[0]);
      columns.slice(1).forEach(([name, unit], index) => {
        const value = row[index + 1];
        const isKnown = !Number.isNaN(value) && (value || name !== "rss");
        html(line, "td", { class: isKnown ? "number" : "none" }, isKnown ? amountText(value, unit) : "-");
      });
    }
  };
  columns.forEach(([name, unit], index) => {
    const heading = html(headings, "th", unit ? { class: "number" } : {}, unit ? "" : name);
    if (unit) html(heading, "button", {}, name).addEventListener("click", () => fill(index));
  });
  fill(1);
  if (totals.size > ROWS_SHOWN) {
    html(parent, "p", { class: "note" }, `The first ${ROWS_SHOWN} of ${totals.size}. A heading sorts them.`);
  }
}

function addHistogram(parent, [title, unitName], counts) {
  const unit = names[unitName];
  const buckets = [...counts].map(([bucket, count]) => [...recording.buckets[bucket], count]);
  buckets.sort((a, b) => a[0] - b[0]);
  const total = buckets.reduce((sum, bucket) => sum + bucket[3], 0);
  const percentile = (share) => {
    let seen = 0;
    return amountText(buckets.find((bucket) => (seen += bucket[3]) >= share * total)[0], unit);
  };
  const bars = new Map();
  for (const [, from, to, count] of buckets) bars.set(from, [to, (bars.get(from)?.[1] ?? 0) + count]);
  const max = Math.max(...[...bars.values()].map(([, count]) => count));
  const figure = html(parent, "figure", { class: "histogram" });
  html(figure, "figcaption", {}, names[title]);
  html(figure, "p", { class: "note" }, `count ${total}, p50 ${percentile(0.5)}, p99 ${percentile(0.99)}`);
  const table = html(figure, "table");
  const addBar = (from, to, value) => {
    const line = html(table, "tr");
    html(line, "td", {}, `[${amountText(from, unit)}, ${amountText(to, unit)})`);
    html(line, "td", { class: "number" }, value);
    html(html(line, "td"), "progress", { max, value, "aria-hidden": true });
  };
  let reached = Infinity;
  for (const [from, [to, value]] of bars) {
    if (reached < from) addBar(reached, from, 0);
    addBar(from, to, value);
    reached = to;
  }
}

function addHistograms(parent, chosen) {
  const totals = new Map();
  for (const [number, ...pairs] of chosen.flatMap((slice) => slice.histograms)) {
    const counts = totals.get(number) ?? new Map();
    for (let i = 0; i < pairs.length; i += 2) counts.set(pairs[i], (counts.get(pairs[i]) ?? 0) + pairs[i + 1]);
    totals.set(number, counts);
  }
  if (!totals.size) return;
  html(parent, "h3", {}, "Histograms");
  const charts = html(parent, "div", { class: "charts" });
  for (const [number, counts] of totals) addHistogram(charts, recording.histograms[number], counts);
}

// One frame is in the tab order, and the arrow keys move from it.
class KeyboardFlameGraph extends FlameGraph {
  constructor(panel, details) {
    super(panel);
    this.details = details;
    this.showHint();
    this.layer.addEventListener("focusin", ({ target }) => {
      if (this.frameOfBox.has(target)) this.showDetails(this.frameOfBox.get(target));
    });
    panel.parentNode.addEventListener("keydown", (event) => this.press(event));
  }

  showHint() {
    this.details.textContent = "Click a frame to zoom, or move with the arrow keys and press Enter.";
  }

  draw() {
    this.boxes = new Map();
    super.draw();
    this.boxes.get(this.focus)?.setAttribute("tabindex", 0);
  }

  drawFrame(frame, ...place) {
    const box = super.drawFrame(frame, ...place);
    box.setAttribute("tabindex", -1);
    this.boxes.set(frame, box);
    return box;
  }

  press(event) {
    const frame = this.frameOfBox.get(event.target);
    if (frame === undefined) return;
    const { parents, depth } = this.frames;
    const drawn = [...this.boxes.keys()];
    const next = {
      ArrowUp: drawn.find((each) => parents[each] === frame),
      ArrowDown: parents[frame],
      ArrowLeft: drawn.findLast((each) => each < frame && depth(each) === depth(frame)),
      ArrowRight: drawn.find((each) => each > frame && depth(each) === depth(frame)),
      Enter: frame,
    };
    if (!(event.key in next)) return;
    event.preventDefault();
    if (event.key === "Enter") this.zoom(frame);
    this.boxes.get(next[event.key])?.focus();
  }
}

// In the form that flame.js reads: callers first, each with its depth, its name and its total.
function mergeStacks(chosen) {
  const totals = new Map();
  const callees = new Map();
  for (const { stacks } of chosen) {
    for (let i = 0; i < stacks.length; i += 2) {
      for (let frame = stacks[i]; frame !== undefined; frame = recording.frames[frame]?.[0]) {
        const caller = recording.frames[frame]?.[0];
        if (!totals.has(frame)) callees.set(caller, [...(callees.get(caller) ?? []), frame]);
        totals.set(frame, (totals.get(frame) ?? 0) + stacks[i + 1]);
      }
    }
  }
  const nameOf = (frame) => (frame < 0 ? "all" : names[recording.frames[frame][1]]);
  const merged = { nodes: [], lines: [], rows: 0 };
  const visit = (frame, depth) => {
    const shade = [...nameOf(frame)].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 6;
    merged.nodes.push(depth, merged.lines.length, totals.get(frame));
    merged.lines.push(`${FRAME_KINDS[recording.frames[frame]?.[2] ?? 3]} s${shade} ${nameOf(frame)}`);
    merged.rows = Math.max(merged.rows, depth);
    const inOrder = (callees.get(frame) ?? []).sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    for (const callee of inOrder) visit(callee, depth + 1);
  };
  if (totals.size) visit(-1, 0);
  return merged;
}

function addFlameGraph(parent, chosen) {
  const { nodes, lines, rows: depth } = mergeStacks(chosen);
  graphs.length = 0;
  if (!nodes.length) return;
  html(parent, "h3", {}, `Flame graph of ${nodes[2]} samples`);
  const figure = html(parent, "figure");
  const width = figure.clientWidth;
  const rows = Math.min(depth, 32);
  const sizes = { left: 0, width, toolbar: 0, root: 36 + rows * 17, step: 17, inset: 3, baseline: 12,
    letter: 6.7, narrowest: 0.3, rows, cut: 3 };
  const picture = svg(figure, "svg", { viewBox: `0 0 ${width} ${sizes.root + sizes.step}` });
  const panel = svg(picture, "g", { class: "flame" });
  Object.assign(panel.dataset, sizes, { unit: "" });
  svg(panel, "g", { class: "frames" });
  svg(panel, "metadata", { class: "details" });
  svg(panel, "metadata", { class: "names" }, lines.join("\n"));
  svg(panel, "metadata", { class: "nodes" }, JSON.stringify(nodes));
  graphs.push(new KeyboardFlameGraph(panel, html(figure, "p", { class: "details" })));
}

function showSpan(chosen) {
  const section = document.getElementById("span");
  const covered = chosen.reduce((sum, { from, until }) => sum + until - from, 0);
  section.hidden = false;
  section.replaceChildren();
  html(section, "h2", { "aria-live": "polite" },
    `${timeText(chosen[0].from)} to ${timeText(chosen.at(-1).until)} (${lengthText(covered)})`);
  addUsageTable(section, "Processes", chosen, "processes", covered);
  addUsageTable(section, "Containers and units", chosen, "containers", covered);
  addHistograms(section, chosen);
  addFlameGraph(section, chosen);
}

class TimelineView {
  constructor(section) {
    this.entries = [...document.querySelectorAll(".incident")];
    this.view = [0, slices.length - 1];
    html(section, "p", { class: "note" },
      "Blue is the utilization of each resource's worst instance, and red the share of time that it " +
      `was saturated or failing. A label has the selection's worst slice. ` +
      `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`);
    this.picture = svg(section, "svg", { tabindex: 0, role: "application", "aria-label": "Timeline",
      "aria-describedby": "keys" });
    this.addControls(html(section, "div", { class: "controls" }));
    html(section, "p", { class: "note", id: "keys" },
      "Drag to select a span. On the timeline, \u2190 and \u2192 move, and with Shift they extend; " +
      "N and P go to the next and previous incident; Enter zooms in, and Esc out.");
    this.listen();
    const latest = incidents.findLast(({ first }) => first >= 0);
    this.select(latest?.first ?? 0, latest?.last ?? slices.length - 1, latest);
  }

  addControls(bar) {
    const actions = {
      "Previous incident": () => this.goToIncident(-1),
      "Next incident": () => this.goToIncident(1),
      "Zoom in": () => this.zoom(this.chosen),
      "Zoom out": () => this.zoom([0, slices.length - 1]),
    };
    for (const [label, action] of Object.entries(actions)) {
      const button = html(bar, "button", {}, label);
      button.disabled = label.endsWith("incident") && !incidents.length;
      button.addEventListener("click", action);
    }
  }

  listen() {
    const { picture } = this;
    picture.addEventListener("keydown", (event) => this.press(event));
    picture.addEventListener("pointerdown", (event) => {
      const incident = incidents[event.target.dataset.incident];
      if (incident) return this.select(incident.first, incident.last, incident);
      picture.setPointerCapture(event.pointerId);
      this.dragged = this.sliceAt(event);
    });
    picture.addEventListener("pointermove", (event) => {
      if (this.dragged === undefined) return;
      [this.anchor, this.cursor] = [this.dragged, this.sliceAt(event)];
      this.drawSelection();
    });
    picture.addEventListener("pointerup", (event) => {
      if (this.dragged !== undefined) this.select(this.dragged, this.sliceAt(event));
      this.dragged = undefined;
    });
    // A finger that went on to scroll the page has selected nothing.
    picture.addEventListener("pointercancel", () => {
      this.dragged = undefined;
      this.select(...this.shown, this.incident);
    });
    this.entries.forEach((entry, index) => {
      const incident = incidents[index];
      entry.addEventListener("toggle", () => {
        if (entry.open && incident.first >= 0) this.select(incident.first, incident.last, incident);
      });
    });
    addEventListener("resize", () => {
      if (picture.clientWidth !== this.width) this.select(this.anchor, this.cursor, this.incident);
    });
  }

  get chosen() {
    return [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
  }

  press(event) {
    const last = slices.length - 1;
    const moves = { ArrowLeft: this.cursor - 1, ArrowRight: this.cursor + 1, PageUp: this.cursor - 10,
      PageDown: this.cursor + 10, Home: 0, End: last };
    const actions = { n: () => this.goToIncident(1), p: () => this.goToIncident(-1),
      enter: () => this.zoom(this.chosen), escape: () => this.zoom([0, last]) };
    const action = actions[event.key.toLowerCase()];
    if (event.ctrlKey || event.metaKey || event.altKey || !(action || event.key in moves)) return;
    event.preventDefault();
    if (action) return action();
    const cursor = clamp(moves[event.key], 0, last);
    this.select(event.shiftKey ? this.anchor : cursor, cursor);
  }

  goToIncident(direction) {
    const placed = incidents.filter(({ first }) => first >= 0);
    const inOrder = direction > 0 ? placed : placed.reverse();
    const incident = this.incident
      ? inOrder[inOrder.indexOf(this.incident) + 1]
      : inOrder.find(({ first }) => (first - this.chosen[0]) * direction >= 0);
    if (incident) this.select(incident.first, incident.last, incident);
  }

  // With a little of what came before and after.
  zoom([first, last]) {
    const margin = Math.ceil((last - first + 1) / 4);
    this.view = [Math.max(0, first - margin), Math.min(slices.length - 1, last + margin)];
    this.draw();
  }

  select(anchor, cursor, incident) {
    Object.assign(this, { anchor, cursor, incident, shown: [anchor, cursor] });
    const [first, last] = this.chosen;
    if (first < this.view[0] || last > this.view[1]) this.view = [0, slices.length - 1];
    this.entries.forEach((entry, index) => {
      entry.classList.toggle("current", incidents[index].first <= last && incidents[index].last >= first);
    });
    this.draw();
    showSpan(slices.slice(first, last + 1));
  }

  xOf(place) {
    const [from, to] = [slices[this.view[0]].left, slices[this.view[1]].right];
    return ((place - from) / (to - from)) * this.width;
  }

  boxOf(first, last, narrowest = 0) {
    const x = this.xOf(slices[first].left);
    const width = Math.max(narrowest, this.xOf(slices[last].right) - x);
    return { x: first <= this.view[1] ? Math.min(x, this.width - narrowest) : x, width };
  }

  sliceAt({ clientX }) {
    const x = clientX - this.picture.getBoundingClientRect().left;
    const index = slices.findIndex(({ right }) => this.xOf(right) > x);
    return clamp(index < 0 ? slices.length : index, ...this.view);
  }

  drawLane(resource, y) {
    const { picture } = this;
    svg(picture, "rect", { class: "absent", y, width: this.width, height: LANE_HEIGHT });
    const paths = { lane: "", used: "", troubled: "" };
    for (let index = this.view[0]; index <= this.view[1]; index++) {
      const [, used, troubled] = slices[index].use[resource];
      const shares = { lane: 1, used, troubled };
      for (const [style, share] of Object.entries(shares)) {
        const { x, width } = this.boxOf(index, index, style === "troubled" && share > 0.5 ? 2 : 0);
        // Trouble hangs from the top, so that it does not hide the utilization.
        const [top, height] = style === "troubled" ? [y, Math.max(1, (share * LANE_HEIGHT) / 3)]
          : [y + (1 - share) * LANE_HEIGHT, share * LANE_HEIGHT];
        if (share) paths[style] += `M${x} ${top}h${width}v${height}h${-width}z`;
      }
    }
    for (const [style, d] of Object.entries(paths)) svg(picture, "path", { class: style, d });
    const [first, last] = this.chosen;
    const worst = slices.slice(first, last + 1).map(({ use }) => use[resource])
      .reduce((a, b) => (b[2] > a[2] || (b[2] === a[2] && b[1] > a[1]) ? b : a));
    const instance = names[worst[0]] === "all" ? "" : ` ${names[worst[0]]}`;
    const peak = worst[1] === null ? "" : ` ${amountText(worst[1], "share")}`;
    svg(picture, "text", { class: "lane-name", x: 2, y: y - 4 },
      recording.resources[resource] + instance + peak);
  }

  drawIncidents() {
    incidents.forEach(({ first, last }, index) => {
      if (first < 0) return;
      const box = this.boxOf(first, last, 8);
      svg(this.picture, "rect", { class: "during", ...this.boxOf(first, last, 2), y: MARKS_HEIGHT,
        height: this.bottom - MARKS_HEIGHT });
      const mark = svg(this.picture, "rect", { class: "mark", ...box, y: 1, height: MARKS_HEIGHT - 5,
        rx: 3, "data-incident": index });
      const words = [...this.entries[index].firstChild.children].map((part) => part.textContent);
      svg(mark, "title", {}, words.join(" "));
    });
  }

  drawAxis() {
    let free = 0;
    for (let index = this.view[0]; index <= this.view[1]; index++) {
      const { from, left, session } = slices[index];
      const before = slices[index - 1];
      const x = this.xOf(left);
      if (before && (before.until !== from || before.session !== session)) {
        const seam = svg(this.picture, "line", { class: "seam", x1: x, x2: x, y1: 0, y2: this.bottom });
        svg(seam, "title", {}, recording.breaks.find(({ until }) => until === from)?.words);
      }
      if (x < free || x > this.width - LABEL_ROOM + 40) continue;
      svg(this.picture, "rect", { class: "tick", x, y: this.bottom, width: 1, height: 5 });
      svg(this.picture, "text", { class: "axis", x, y: this.bottom + 17 }, timeText(from).slice(5));
      free = x + LABEL_ROOM;
    }
  }

  drawSelection() {
    const box = { ...this.boxOf(...this.chosen, 2), y: MARKS_HEIGHT - 2, height: this.bottom - MARKS_HEIGHT + 2 };
    for (const [name, value] of Object.entries(box)) this.selection.setAttribute(name, value);
  }

  draw() {
    const { picture } = this;
    this.width = picture.clientWidth;
    this.bottom = MARKS_HEIGHT + recording.resources.length * (LANE_HEIGHT + LANE_GAP);
    picture.setAttribute("height", this.bottom + AXIS_HEIGHT);
    picture.replaceChildren();
    recording.resources.forEach((_, resource) =>
      this.drawLane(resource, MARKS_HEIGHT + LANE_GAP + resource * (LANE_HEIGHT + LANE_GAP)));
    this.drawIncidents();
    this.drawAxis();
    this.selection = svg(picture, "rect", { class: "chosen" });
    this.drawSelection();
  }
}

placeSlices();
new TimelineView(document.getElementById("timeline"));
