// node's HTTP server, and clients that keep it busy until the process has used the given seconds of CPU time.
const crypto = require('crypto');
const fs = require('fs/promises');
const http = require('http');
const zlib = require('zlib');

async function serve(request, response) {
  const count = Number(new URL(request.url, 'http://shop').searchParams.get('count'));
  const words = (await fs.readFile(__filename, 'utf8')).split(/\W+/);
  const items = Array.from({length: count}, (_, index) => ({index, name: words[index % words.length]}));
  const body = JSON.stringify(items.sort((one, other) => one.name.localeCompare(other.name)));
  response.setHeader('ETag', crypto.createHash('sha1').update(body).digest('hex'));
  zlib.gzip(body, (_, packed) => response.end(packed));
}

async function shop(port, agent) {
  while (process.cpuUsage().user < process.argv[2] * 1e6) {
    const response = await new Promise(done => http.get({host: '127.0.0.1', port, agent, path: '/?count=100'}, done));
    const chunks = [];
    for await (const chunk of response) chunks.push(chunk);
    JSON.parse(zlib.gunzipSync(Buffer.concat(chunks)));
  }
  process.exit();
}

const server = http.createServer(serve).listen(0, '127.0.0.1', () => {
  const agent = new http.Agent({keepAlive: true});
  for (let client = 0; client < 4; client++) shop(server.address().port, agent);
});
