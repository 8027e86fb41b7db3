// A filter for Jest, which sees the files that Jest has found and keeps the selected ones.

const { realpathSync } = require('node:fs');
const { createRequire } = require('node:module');
const { emit, isWanted } = require('./report.cjs');

const version = createRequire(realpathSync(process.argv[1]))('jest-cli/package.json').version;

/** @param {string[]} files */
module.exports = function filter(files) {
  emit({ collected: files });
  const wanted = files.filter(isWanted);
  // Jest 30 takes paths, where earlier releases take objects.
  return { filtered: parseInt(version, 10) >= 30 ? wanted : wanted.map((test) => ({ test })) };
};
