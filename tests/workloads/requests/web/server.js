// As storefront.py, for Node. Usage: node server.js PORT
const fs = require("fs");

require("http").createServer((request, reply) => {
  const began = process.hrtime.bigint();
  const path = request.url.split("?")[0];
  function answer() {
    reply.statusCode = path.endsWith("/missing") ? 404 : 200;
    for (let i = 0; i < 20 && path.endsWith("/stream"); i++) reply.write("x".repeat(50000));
    reply.end("hello");
  }
  reply.on("finish", () => {
    const seconds = Number(process.hrtime.bigint() - began) / 1e9;
    fs.appendFileSync("log", `${request.method} ${path} ${reply.statusCode} - ${seconds}\n`);
  });
  request.resume().on("end", () => path.includes("/sleep/") ? setTimeout(answer, path.split("/").pop()) : answer());
}).listen(process.argv[2], "127.0.0.1");
process.on("SIGTERM", () => process.exit());
