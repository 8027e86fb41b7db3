// A coverage provider for Vitest that only tells the recorder when a test file has run.

/** @type {Record<string, unknown>} */
let options = {};
const nothing = () => {};

export default {
  startCoverage: nothing,
  stopCoverage: nothing,
  takeCoverage: () => void Reflect.get(process, Symbol.for('tamiz.endTestFile'))?.(),
  getProvider: () => ({
    name: 'tamiz',
    /** @param {{config: {coverage: Record<string, unknown>}}} vitest */
    initialize: (vitest) => void (options = vitest.config.coverage),
    resolveOptions: () => options,
    clean: nothing,
    onAfterSuiteRun: nothing,
    generateCoverage: nothing,
    reportCoverage: nothing,
  }),
};
