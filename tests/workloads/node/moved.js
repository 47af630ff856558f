// A collection moves this script's source while the first samples of a hot function are being named.
// The test gives the flags that keep the function's machine code in one place.
function spin(milliseconds) {
  let sum = 0;
  for (const until = Date.now() + milliseconds; Date.now() < until;) sum += count(20000);
  return sum;
}

function count(items) {
  let amount = 0;
  for (let item = 0; item < items; item++) amount = (amount + item * item % 7) | 0;
  return amount;
}

spin(25);
gc();
spin(700);
