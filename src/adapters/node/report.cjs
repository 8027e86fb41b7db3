// What tamiz asks of a runner, and the report that goes back: one event a line.

const { appendFileSync, readFileSync } = require('node:fs');
const { join } = require('node:path');

/** @type {{ report: string, lists: boolean, skip: string[], apart: string[], namesReporters: boolean }} */
const settings = JSON.parse(readFileSync(join(__dirname, 'settings.json'), 'utf8'));
// In a recorded run, a process may be for one file only, and may leave the results to another one.
const { TAMIZ_RECORD_ONLY: only, TAMIZ_NO_RESULTS: onlyRecords } = process.env;
delete process.env.TAMIZ_RECORD_ONLY;
delete process.env.TAMIZ_NO_RESULTS;
const skipped = new Set([...settings.skip, ...(only ? settings.apart.filter((file) => file !== only) : [])]);

/** @param {object} event */
function emit(event) {
  if (!onlyRecords) appendFileSync(settings.report, `${JSON.stringify(event)}\n`);
}

/**
 * Naming what to leave out, not what to run, keeps the tests that an earlier step generates.
 * @param {string} file
 */
function isWanted(file) {
  return !skipped.has(file);
}

module.exports = { settings, emit, isWanted, isPartial: skipped.size > 0, recordsOneFile: Boolean(only) };
