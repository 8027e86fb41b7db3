// A reporter for Playwright that lists its files, or reports each test beside the project's own reporters.

const { settings, emit } = require('./report.cjs');

// A test may start a Playwright of its own, which is none of tamiz's business.
delete process.env.PW_TEST_REPORTER;

/** @type {Record<string, string>} */
const STATUSES = { expected: 'passed', unexpected: 'failed', flaky: 'flaky', skipped: 'skipped' };

module.exports = class Reporter {
  /** @type {any[]} */
  projects = [];

  printsToStdio() {
    return settings.lists;
  }

  /**
   * @param {any} config
   * @param {any} root
   */
  onBegin(config, root) {
    this.projects = root.suites;
    if (!settings.lists) return;
    const filesOf = (/** @type {any} */ project) => project.suites.map((/** @type {any} */ file) => file.location.file);
    // The tests of a project that others depend on, such as one that logs in, run for them all.
    const needed = new Set(this.projects.flatMap((project) => [...project.project().dependencies, project.project().teardown]));
    const shared = this.projects.filter((project) => needed.has(project.title)).flatMap(filesOf);
    const loads = [config.configFile, config.globalSetup, config.globalTeardown, ...shared];
    emit({ collected: this.projects.flatMap(filesOf), loads });
  }

  /** @param {{ message?: string, value?: string }} error */
  onError(error) {
    const text = error.message ?? error.value ?? '';
    if (settings.lists) console.error(text);
    // Stopping early is a consequence of failures that are reported by themselves.
    else if (!text.includes('maximum allowed failures')) emit({ error: text.split('\n')[0] });
  }

  onEnd() {
    for (const file of settings.lists ? [] : this.projects.flatMap((project) => project.suites)) {
      for (const test of file.allTests()) {
        const wasCutOff = test.outcome() === 'skipped' && test.expectedStatus !== 'skipped';
        const [, project, , ...titles] = test.titlePath();
        /** @type {any[]} */
        const errors = test.results.flatMap((/** @type {any} */ result) => result.errors);
        emit({
          file: file.location.file,
          names: project ? [`[${project}]`, ...titles] : titles,
          status: wasCutOff ? 'missing' : STATUSES[test.outcome()],
          duration: test.results.at(-1)?.duration,
          cause: test.outcome() === 'expected' ? '' : errors.map((error) => error.stack ?? error.message).join('\n'),
        });
      }
    }
  }
};
