// Calls back and forth between JavaScript and the runtime's native code.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function work(round) {
  const items = Array.from({length: 2000}, (_, i) => ({key: (i * 7919 + round) % 1009, name: `n${i}`}));
  items.sort((a, b) => a.key - b.key);
  const copy = JSON.parse(JSON.stringify(items), (key, value) => value);
  return fibonacci(24) + copy.map((item) => item.name).join().replace(/n(\d)5/g, '$1').length;
}

const started = process.cpuUsage();
for (let round = 0; process.cpuUsage(started).user < 700000; round++) {
  work(round);
}
