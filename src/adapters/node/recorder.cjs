// Loaded into every Node process of a recorded run. It notes which functions V8 saw idle, and which files were opened.
'use strict';

const childProcess = require('node:child_process');
const fs = require('node:fs');
const inspector = require('node:inspector');
const path = require('node:path');
const { fileURLToPath } = require('node:url');
const workers = require('node:worker_threads');

const { appendFileSync, existsSync, readFileSync, rmSync } = fs;
const { TAMIZ_RECORD_ROOT, TAMIZ_RECORD_INBOX: parentInbox, TAMIZ_RECORD_NESTED, TAMIZ_TRACE_INBOX, NODE_TEST_CONTEXT } = process.env;
const root = `${TAMIZ_RECORD_ROOT}/`;
const own = `${process.pid}-${workers.threadId}`;
const inbox = path.join(__dirname, `${own}.children`);
const started = Date.now();
const SOURCE = /\.([cm]?[jt]sx?|vue|svelte|map)$/;
/** @type {Set<string>} */
const opened = new Set();
/** The names of the functions whose text was taken, and so may run as a copy that V8 counts apart. @type {Set<string>} */
const copied = new Set();
/** The loader reads these for every module, and what they say is compared elsewhere. */
const SETTINGS = /(^|\/)(package|[tj]sconfig[^/]*)\.json$/;
let hasSpawned = false;
let hasWorker = false;

/**
 * What the tracer has seen of this process and its descendants since the last call. Threads would take each other's.
 * @returns {{own: {paths: Record<string, string>}, started: unknown[]} | undefined}
 */
function takeTrace() {
  try {
    return TAMIZ_TRACE_INBOX && workers.isMainThread ? JSON.parse(readFileSync(`${TAMIZ_TRACE_INBOX}/${process.pid}.take`, 'utf8')) : undefined;
  } catch {
    return undefined;
  }
}

/** @param {unknown} file */
function relative(file) {
  const name = file instanceof URL ? file.href : file;
  if (typeof name !== 'string' || name === '' || name.startsWith('node:')) return undefined;
  const full = name.startsWith('file:///') ? fileURLToPath(name.replace(/%2f/gi, '/')) : path.resolve(name.split('?')[0]);
  return full.startsWith(root) && !full.includes('/node_modules/') ? full.slice(root.length) : undefined;
}

/**
 * @param {Record<string, any>} owner
 * @param {string[]} names
 * @param {(first: unknown) => void} notice
 */
function watch(owner, names, notice) {
  for (const name of names) {
    /** @type {ProxyHandler<any>} */
    const traps = {
      apply: (target, self, args) => (notice(args[0]), Reflect.apply(target, self, args)),
      construct: (target, args, type) => (notice(args[0]), Reflect.construct(target, args, type)),
    };
    owner[name] = new Proxy(owner[name], traps);
  }
}

/** @param {unknown} file */
function noteOpened(file) {
  const name = relative(file);
  // Loaders read source all the time, and coverage tells what became of it.
  if (name && !SOURCE.test(name)) opened.add(name);
}

/**
 * What happened since the last call.
 * @param {ReturnType<typeof takeTrace>} [trace]
 */
function take(trace) {
  /** @type {Map<string, Map<string, number>>} */
  const counts = new Map();
  session.post('Profiler.takePreciseCoverage', (error, coverage) => {
    for (const script of error ? [] : coverage.result) {
      const file = relative(script.url);
      if (!file) continue;
      const ofFile = counts.get(file) ?? new Map();
      counts.set(file, ofFile);
      for (const { functionName, ranges } of script.functions) {
        const name = functionName.split(/[. #]/).pop() ?? '';
        ofFile.set(name, (ofFile.get(name) ?? 0) + ranges[0].count + Number(copied.has(name)));
        // A compiler numbers a name that it finds twice.
        const unnumbered = name.replace(/\$?\d+$/, '');
        if (ranges[0].count > 0) ofFile.set(unnumbered, (ofFile.get(unnumbered) ?? 0) + 1);
      }
    }
  });
  if (existsSync(inbox)) {
    for (const file of readFileSync(inbox, 'utf8').split('\0')) opened.add(file);
    rmSync(inbox);
  }
  for (const [file, access] of Object.entries(trace?.own.paths ?? {})) {
    if (['read', 'updated'].includes(access) && !SETTINGS.test(file)) noteOpened(root + file);
  }
  /** @param {boolean} isBusy */
  const names = (isBusy) =>
    Object.fromEntries([...counts].map(([file, all]) => [file, [...all.keys()].filter((name) => isBusy === (all.get(name) !== 0))]));
  const programs = { started: trace?.started ?? [], is_blind: hasWorker || (hasSpawned && !trace) };
  const seen = { idle: names(false), busy: names(true), opened: [...opened], ...programs };
  opened.clear();
  copied.clear();
  hasSpawned = hasWorker = false;
  return seen;
}

/** Runners start programs of their own before any test, as to count the cores. */
function startTestFile() {
  takeTrace();
  hasSpawned = hasWorker = false;
}

/** Called when a test file has run. */
function endTestFile() {
  appendFileSync(path.join(__dirname, 'recorded', `${own}.seen`), `${JSON.stringify({ started, seen: take(takeTrace()) })}\n`);
}

/** For a process that runs one file. What its timers and teardowns do after the last test counts too. */
function endTestFileOnExit() {
  process.off('exit', endProcess).on('exit', (code) => code || endTestFile());
}

function endProcess() {
  if (NODE_TEST_CONTEXT && !TAMIZ_RECORD_NESTED) return endTestFile();
  const seen = take();
  if (parentInbox && existsSync(__dirname)) appendFileSync(parentInbox, `${[...Object.keys(seen.idle), ...seen.opened].join('\0')}\0`);
}

const session = new inspector.Session();

/** The parent process of `node --test` has no inspector. */
function connects() {
  try {
    session.connect();
    return true;
  } catch {
    return false;
  }
}

// Vitest's own process runs no test.
if ((parentInbox || !process.env.TAMIZ_RECORD_WORKERS_ONLY) && connects()) {
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: false });
  watch(fs, ['readFileSync', 'readFile', 'openSync', 'open', 'createReadStream', 'copyFileSync'], noteOpened);
  watch(fs.promises, ['readFile', 'open', 'copyFile'], noteOpened);
  watch(childProcess, ['spawn', 'spawnSync', 'exec', 'execSync', 'execFile', 'execFileSync', 'fork'], () => (hasSpawned = true));
  watch(childProcess.ChildProcess.prototype, ['spawn'], () => (hasSpawned = true));
  watch(workers, ['Worker'], () => (hasWorker = true));
  Function.prototype.toString = new Proxy(Function.prototype.toString, {
    apply: (target, self, args) => (copied.add(Object.getOwnPropertyDescriptor(Object(self), 'name')?.value), Reflect.apply(target, self, args)),
  });
  require('node:module').syncBuiltinESMExports();
  process.on('exit', endProcess);
  Object.defineProperty(process, Symbol.for('tamiz.startTestFile'), { value: startTestFile });
  Object.defineProperty(process, Symbol.for('tamiz.endTestFile'), { value: endTestFile });
  Object.defineProperty(process, Symbol.for('tamiz.endTestFileOnExit'), { value: endTestFileOnExit });
}
process.env.TAMIZ_RECORD_INBOX = inbox;
if (NODE_TEST_CONTEXT) process.env.TAMIZ_RECORD_NESTED = '1';
