// Two worker threads that each run and wait in a function of their own, while the main thread makes garbage.
const {Worker, isMainThread, parentPort, workerData} = require('worker_threads');

function spin() {
  let sum = 0;
  for (const until = Date.now() + 300; Date.now() < until;) {
    for (let i = 1; i < 100000; i++) sum = (sum * 31 + i) % 1009;
  }
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  return sum;
}
function resize() { return spin() + 1; }
function encode() { return spin() + 2; }

function litter() {
  globalThis.kept = Array.from({length: 300000}, (_, index) => ({index}));
  for (let i = 0; i < 10; i++) gc();
}

if (isMainThread) {
  for (const job of ['resize', 'encode']) new Worker(__filename, {workerData: job});
  litter();
} else {
  parentPort.postMessage({resize, encode}[workerData]());
}
