// A chat service. It holds each request for news until there is some, which is every few seconds.
const {execSync} = require('child_process');
const http = require('http');
const {serve} = require('./serve.js');

const readers = [];
setInterval(() => readers.splice(0).forEach((tell) => tell('news')), 2500);

const agent = new http.Agent({keepAlive: true, maxSockets: 2});

serve({
  ping: () => 'pong',
  messages: () => new Promise((tell) => readers.push(tell)),
  convert: () => execSync('sleep 0.2'),
  label: () => new Promise((tell) => http.get(
      {host: '127.0.0.1', port: process.env.UPSTREAM, path: '/app/label', agent},
      (reply) => reply.resume().on('end', tell))),
});
