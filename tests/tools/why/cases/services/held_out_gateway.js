// More of the gateway's routes.
const {execFileSync} = require('child_process');
const {call, serve} = require('./serve.js');

const sessions = new Map();

function rememberSession() {
  sessions.set(sessions.size, new Array(8000).fill(sessions.size + 0.5));
  return sessions.size;
}

function checkLicence() {
  return execFileSync('sleep', ['0.25']);
}

serve({
  home: () => 'welcome',
  login: rememberSession,
  licence: checkLicence,
  summary: () => Promise.all([call('stock'), call('stock'), call('tax')]),
  history: () => call('order_history'),
  updates: () => new Promise((resolve) => setTimeout(resolve, 4000, 'nothing new')),
});
