// Usage: node orders.js calls|last|busy|blocked. Prints "ready", and starts at a line of input.
'use strict';
const fs = require('fs');
const vm = require('vm');
const zlib = require('zlib');
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');
// With no JavaScript of Node's in between, so that `line` is the caller's.
const { read } = process.binding('fs');

const zeros = fs.openSync('/dev/zero'), byte = Buffer.alloc(1);
let marked = isMainThread ? 0 : 1000, sink = 0;

// Reports V8's own stack, and gives a number to show to a tracer as the position of a read.
function report() {
  if (workerData === 'blocked' && marked === 1020)
    waitForEver();
  const holder = {};
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  Error.captureStackTrace(holder, report);
  const callers = holder.stack.filter((site) => !site.isAsync() && !site.isPromiseAll())
    .map((site) => [site.getFunctionName(), site.isEval() ? 'eval' : site.getFileName(), site.getLineNumber()]);
  Error.prepareStackTrace = undefined;
  fs.appendFileSync(process.env.WORKLOAD_REPORT, JSON.stringify({ number: ++marked, callers }) + '\n');
  return 1e9 + marked;
}

function mark() {
  return read(zeros, byte, 0, 1, report());
}

class Plain {
  price(turn) {
    if (turn % 512 === 0)
      read(zeros, byte, 0, 1, report());
    return turn;
  }
}

let tariff = new Plain();

function total(turn) {
  // This undoes the code that took the method for a constant, under its feet.
  if (turn === 512 * 30)
    replacePrice();
  const price = tariff.price(turn);
  if (turn % 512 === 256)
    read(zeros, byte, 0, 1, report());
  return price + 1;
}

// Its `with` keeps it from being inlined.
const replacePrice = new Function('Plain', 'reduced', `with ({}) return function replacePrice() {
  Plain.prototype.price = reduced;
  reduced(0);
}`)(Plain, function reduced(turn) {
  return turn % 512 === 0 ? read(zeros, byte, 0, 1, report()) : turn >> 1;
});

function recurse(depth, turn) {
  return depth === 0 ? total(turn) : recurse(depth - 1, turn) + 1;
}

function order(turn) {
  return recurse(2, turn) + 1;
}

function loop(rounds) {
  for (let turn = 0; turn < 512 * rounds; turn++)
    sink += order(turn);
}

function throughNative() {
  Object.assign(globalThis, { read, zeros, byte, report });
  shop.script = new vm.Script('\nread(zeros, byte, 0, 1, report())', { filename: '/srv/node_modules/lib/two.js', lineOffset: 10 });
  shop.script.runInThisContext();
  JSON.stringify({ toJSON() { mark(); } });
  JSON.parse('1', function revive() { mark(); });
}

function* items() {
  yield mark();
}

const shop = { till: {} };
shop.till.open = function () { mark(); };

// Scripts have their lines only while they are there to be read, so it ends at a line of input.
async function calls() {
  loop(50);
  recurse(300, 0);
  throughNative();
  [2, 1].sort(function compare() { return mark(); });
  new (class Cart { constructor() { mark(); } })();
  ({ get größe𠮷() { return mark(); } }).größe𠮷;
  shop.till.open.bind(null)();
  shop.kept = eval('\r\n\u2028read(zeros, byte, 0, 1, report()), () => 0');
  sink += [...items()].length;
  await null;
  mark();
  (await import('./shop/100%25.mjs')).pay(mark);
  await new Promise((resolve) => new Worker(__filename).on('message', resolve));
  marked = 9998;
  mark();
  fs.readSync(0, byte);
  process.exit();
}

function item(i) {
  return { i, name: 'item' + (i & 7) };
}

function leaf(count) {
  const made = [];
  for (let i = 0; i < count; i++)
    made.push(item(i));
  return made.length;
}

// With two, neither is inlined at each depth. V8 would merge the copies' code, and their places.
const leaves = [leaf, function leaf(count) { return new Array(count).fill(0).length; }];

// Each turn has new closures, for the collector to move while they run.
function middle(depth) {
  const inner = () => (depth === 0 ? leaves[sink++ & 1](sink % 7 + 20) : middle(depth - 1) + 1);
  return inner();
}

function pack() {
  return zlib.deflateSync(Buffer.alloc(400000, 'orders')).length;
}

function busy() {
  const before = process.cpuUsage();
  for (let round = 0; process.cpuUsage(before).user < 8e5; round++) {
    for (let i = 0; i < 2000; i++)
      byte[0] = middle(2);
    pack();
    if (round % 64 === 0)
      globalThis.gc();
  }
}

function waitForEver() {
  parentPort.postMessage(null);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function start(work) {
  fs.writeSync(1, 'ready\n');
  fs.readSync(0, byte);
  work();
}

function last() {
  loop(8);
  shop.till.open();
}

function worker() {
  loop(12);
  waitForEver();
}

if (!isMainThread)
  worker();
else if (process.argv[2] === 'blocked')
  new Worker(__filename, { workerData: 'blocked' }).on('message', () => start(mark));
else
  start({ calls, last, busy }[process.argv[2]]);
