// Usage: node node_calls.js COMPILER OUTPUT ARGUMENT...
// Runs a copy of the compiler in which each function says when it starts, and writes every pair of
// caller and callee that occurs, as Error().stack names them.
const fs = require('fs');
const path = require('path');
const [, , compiler, output] = process.argv.splice(0, 4, process.argv[0], process.argv[2]);
const ts = require(path.join(path.dirname(compiler), 'typescript.js'));
const source = fs.readFileSync(compiler, 'utf8'), insertions = [];

(function visit(node) {
  if (ts.isFunctionLike(node) && node.body) {
    const isBlock = ts.isBlock(node.body), id = insertions.length + 1;
    insertions.push([node.body.getStart() + isBlock, `{const $c=$enter(${id});try{${isBlock ? '' : 'return '}`]);
    ts.forEachChild(node, visit);
    insertions.push([node.body.end - isBlock, '}finally{$leave($c)}}']);
  } else {
    ts.forEachChild(node, visit);
  }
})(ts.createSourceFile('tsc.js', source, ts.ScriptTarget.Latest, true));

const seen = new Set(), pairs = new Set();
let current = 0;
globalThis.$leave = (caller) => { current = caller; };
globalThis.$enter = function enter(id) {
  const caller = current, key = caller * 65536 + id;
  if (!seen.has(key)) {
    seen.add(key);
    const holder = {};
    Error.stackTraceLimit = 8;
    Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getFileName() === compiler);
    Error.captureStackTrace(holder, enter);
    const names = holder.stack.map((site) => site.getFunctionName() || '<anonymous>');
    names.slice(1).forEach((name, index) => pairs.add(`${name}|${names[index]}`));
  }
  current = id;
  return caller;
};
process.on('exit', () => fs.writeFileSync(output, [...pairs].join('\n')));

let copy = '', done = 0;
for (const [place, text] of insertions.sort((a, b) => a[0] - b[0])) {
  copy += source.slice(done, place) + text;
  done = place;
}
const module_ = new module.constructor(compiler);
module_.filename = compiler;
module_._compile(copy + source.slice(done), compiler);
