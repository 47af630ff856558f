// Spins in jsOuter > jsInner > V8's frameless stubs, if it is run with --no-opt.
function jsInner(point) {
  let sum = 0;
  for (let i = 0; i < 100000; i++) sum = (sum + point.x * point.y) & 0xffff;
  return sum;
}

function jsOuter() {
  for (let i = 0; i < 150; i++) jsInner({x: i, y: 3});
}

jsOuter();
