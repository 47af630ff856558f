// Spins in jsOuter > the runtime's native code > jsInner > jsSpin.
const vm = require('vm');

function jsSpin() {
  let sum = 0;
  for (let i = 0; i < 1000000; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

globalThis.jsInner = function jsInner() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 400000) jsSpin();
};

function jsOuter() {
  vm.runInThisContext('jsInner()');
}

jsOuter();
