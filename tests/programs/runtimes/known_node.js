// Spends about so many milliseconds of CPU time in each of some paths, and prints how much.
// Its arguments are that number and the path of addon.c, compiled.
const fs = require("fs");
const threads = require("worker_threads");
const zlib = require("zlib");

const SLICE = threads.workerData ?? Number(process.argv[2]);
const used = {};
let sink = 0;

function threadTime() {
  process.cpuUsage(); // makes the kernel bring its count up to date
  return parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1")) / 1e6;
}

function repeat(name, work, slices = 1) {
  const start = threadTime();
  do work();
  while ((used[name] = threadTime() - start) < slices * SLICE);
}

function spin(count) {
  let value = 1;
  for (let i = 0; i < count; i++) value = (value * 31 + i) % 1000003;
  sink ^= value;
}

function Parser() {}
Parser.prototype.feed = function () {
  spin(3e5);
};

// Small enough to be inlined, each into the next.
function innermost(value) {
  for (let i = 0; i < 100; i++) value = (value * 31 + i) % 1000003; // longer
  for (let i = 0; i < 25; i++) value = (value * 31 + i) % 1000003; // shorter
  return value;
}
function middle(value) {
  return innermost(value) + 1;
}
function inlining() {
  for (let i = 0; i < 2000; i++) sink ^= middle(i);
}

function recurse(depth) {
  if (depth) recurse(depth - 1);
  else spin(3e5);
  sink++;
}

function* produce() {
  yield spin(3e5);
}
function consume() {
  for (const each of produce()) sink ^= each;
}

function visit(count) {
  spin(count);
}
function viaBuiltin() {
  [3e5].forEach(visit);
}

const DATA = Buffer.from(Array.from({ length: 30000 }, (_, i) => ((i * i) % 65521) % 16));
function compress() {
  zlib.deflateSync(DATA);
}

// New closures, which the collector moves while they run.
const kept = new Array(20000);
function churn() {
  const allocate = (count) => {
    for (let i = 0; i < count; i++) kept[sink++ % kept.length & 0x3fff] = { i, next: [i] };
  };
  allocate(30000);
}

function größe𐐀() {
  spin(3e5);
}

function inWorker() {
  spin(3e5);
}

function calledBack() {
  spin(15e4);
}

async function serve() {
  await null;
  repeat("handle", function handle() {
    spin(3e5);
  });
}

function main() {
  const addon = require(process.argv[3]);
  const parser = new Parser();
  repeat("Parser.feed", () => parser.feed());
  repeat("recurse", () => recurse(100));
  repeat("viaAddon", function viaAddon() {
    addon.grind(calledBack);
  });
  repeat("inlining", inlining, 3);
  for (const work of [consume, viaBuiltin, compress, churn, größe𐐀]) repeat(work.name, work);
  serve().then(() =>
    new threads.Worker(__filename, { workerData: SLICE }).on("message", (theirs) =>
      console.log(JSON.stringify({ ...used, ...theirs })),
    ),
  );
}

if (threads.isMainThread) {
  main();
} else {
  repeat("inWorker", inWorker);
  threads.parentPort.postMessage(used);
}
