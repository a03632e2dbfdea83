// What the Node services share: the server, and clients of those that the environment names.
const http = require('http');
const net = require('net');
const readline = require('readline');

const agent = new http.Agent({keepAlive: true});

exports.call = (path) => new Promise((resolve, reject) => {
  http.get({host: '127.0.0.1', port: process.env.UPSTREAM, path: `/app/${path}`, agent},
           (reply) => reply.resume().on('end', () => resolve(reply.statusCode)))
      .on('error', reject);
});

let cache;
const waiting = [];

// For commands whose reply is one line.
exports.redis = (command) => new Promise((resolve) => {
  if (!cache) {
    cache = net.connect({host: '127.0.0.1', port: process.env.CACHE, noDelay: true});
    readline.createInterface({input: cache}).on('line', (line) => waiting.shift()(line));
  }
  waiting.push(resolve);
  cache.write(`${command}\r\n`);
});

exports.serve = (routes) => http.createServer(async (request, reply) => {
  try {
    reply.end(String(await routes[request.url.slice('/app/'.length)](reply)));
  } catch (error) {
    reply.writeHead(500).end(error.message);
  }
}).listen(process.env.PORT, '127.0.0.1');
