// Works and rests in turns, for ever.
function work() {
  for (const until = Date.now() + 30; Date.now() < until;);
}
function rest() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100); }

require('fs').writeSync(1, 'ready\n');
for (;; rest()) work();
