// Jest's own test runner, which also tells the recorder when a test file starts and ends.
'use strict';

const { createRequire } = require('node:module');

const fromJest = createRequire(require.main?.filename ?? process.argv[1]);
const fromConfig = createRequire(fromJest.resolve('jest-config', { paths: Object.keys(require.cache).filter((file) => /jest-(runner|config)/.test(file)) }));
const circus = fromConfig('jest-circus/runner');

/** @param {unknown[]} args */
module.exports = async (...args) => {
  Reflect.get(process, Symbol.for('tamiz.startTestFile'))?.();
  try {
    return await (circus.default ?? circus)(...args);
  } finally {
    Reflect.get(process, Symbol.for('tamiz.endTestFile'))?.();
  }
};
