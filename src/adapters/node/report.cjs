// What tamiz asks of a runner, and the report that goes back: one event a line.

const { appendFileSync, readFileSync } = require('node:fs');
const { join } = require('node:path');

/** @type {{ report: string, lists: boolean, skip: string[], namesReporters: boolean }} */
const settings = JSON.parse(readFileSync(join(__dirname, 'settings.json'), 'utf8'));
const skipped = new Set(settings.skip);

/** @param {object} event */
function emit(event) {
  appendFileSync(settings.report, `${JSON.stringify(event)}\n`);
}

/**
 * Naming what to leave out, not what to run, keeps the tests that an earlier step generates.
 * @param {string} file
 */
function isWanted(file) {
  return !skipped.has(file);
}

module.exports = { settings, emit, isWanted };
