// Narrows the files that Mocha has found, and listens to its run beside the project's own reporter.

const { readFileSync, realpathSync } = require('node:fs');
const { createRequire } = require('node:module');
const { resolve } = require('node:path');
const { settings, emit, isWanted, isPartial, recordsOneFile } = require('./report.cjs');

/** @param {any} mocha */
function narrow(mocha) {
  /** @type {string[]} */
  const files = mocha.files.map((/** @type {string} */ file) => resolve(file));
  if (settings.lists) {
    emit({ collected: files });
    process.exit(0);
  }
  // One `.only` turns off the tests of every other file.
  mocha.files = files.filter((file) => isWanted(file) || readFileSync(file, 'utf8').includes('.only('));
  // The tests that a `--grep` finds may all be in the files that are left out.
  if (isPartial) mocha.options.failZero = false;
}

/**
 * @param {any} test
 * @param {string} status
 * @param {Error} [error]
 */
function report(test, status, error) {
  const file = test.file ?? test.parent?.file ?? test.ctx?.currentTest?.file;
  emit({ file, names: [test.fullTitle()], status, duration: test.duration, cause: error?.stack ?? error?.message });
}

/**
 * @param {any} mocha
 * @param {any} runner
 */
function listen(mocha, runner) {
  runner.on('pass', (/** @type {any} */ test) => report(test, 'passed'));
  runner.on('pending', (/** @type {any} */ test) => report(test, 'skipped'));
  runner.on('fail', (/** @type {any} */ test, /** @type {Error} */ error) => report(test, 'failed', error));
  runner.once('end', () => {
    const hasBailed = runner.failures > 0 && (mocha.options.bail || mocha.suite.bail());
    if (hasBailed) mocha.suite.eachTest((/** @type {any} */ test) => test.state || test.pending || report(test, 'missing'));
    else emit({ loaded: mocha.files });
    // The results may come from another process, so one that did not get through all its tests leaves no evidence.
    const hasPassed = runner.failures === 0 && runner.stats?.pending === 0;
    if (recordsOneFile && hasPassed) Reflect.get(process, Symbol.for('tamiz.endTestFileOnExit'))?.();
  });
}

// A worker of a parallel run loads this file too, but reports through the process that started it.
if (process.env.MOCHA_WORKER_ID === undefined) {
  const exported = createRequire(realpathSync(process.argv[1]))('mocha');
  const { prototype } = exported.prototype ? exported : exported.default;
  const { loadFilesAsync, run } = prototype;
  prototype.loadFilesAsync = function (/** @type {unknown[]} */ ...args) {
    narrow(this);
    return loadFilesAsync.apply(this, args);
  };
  prototype.run = function (/** @type {unknown[]} */ ...args) {
    narrow(this);
    // A test may start a Mocha of its own, which is none of tamiz's business.
    Object.assign(prototype, { loadFilesAsync, run });
    const runner = run.apply(this, args);
    listen(this, runner);
    return runner;
  };
}
