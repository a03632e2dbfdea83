// An API gateway. A case chooses its trouble by the routes that it asks for.
const fs = require('fs');
const {call, redis, serve} = require('./serve.js');

function rebuildSitemap() {
  let hash = 0;
  for (let page = 0; page < 6e7; page++) hash = (Math.imul(hash, 31) + page) % 1000003;
  return hash;
}

function validateCoupon(code) {
  return /^([A-Z0-9]+-?)+$/.test(code);
}

function renderTemplate() {
  return fs.readSync(fs.openSync(__filename), Buffer.alloc(100));
}

if (process.env.SITEMAP_MS) setInterval(rebuildSitemap, Number(process.env.SITEMAP_MS));

serve({
  home: () => 'welcome',
  convert: () => call('rates'),
  bill: () => call('invoice'),
  coupon: () => validateCoupon('SPRING-10'),
  pasted_coupon: () => validateCoupon(`${'A'.repeat(26)}!`),
  vote: () => redis('INCR votes'),
  leaderboard: () => redis('SORT players ALPHA LIMIT 0 10 STORE leaders'),
  page: renderTemplate,
  ticker: async (reply) => {
    reply.setHeader('X-Accel-Buffering', 'no');
    for (let event = 0; event < 6; event++) {
      reply.write(`data: ${event}\n\n`);
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
    return '';
  },
});
