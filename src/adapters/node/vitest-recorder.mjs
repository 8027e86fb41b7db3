// A coverage provider for Vitest that only tells the recorder when a test file starts and ends.

/** @type {Record<string, unknown>} */
let options = {};
const nothing = () => {};

export default {
  startCoverage: () => void Reflect.get(process, Symbol.for('tamiz.startTestFile'))?.(),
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
