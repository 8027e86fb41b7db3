// A reporter for Vitest that lists its files, or narrows them and reports each test.

import { readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { parse, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const { settings, emit, isWanted } = createRequire(import.meta.url)('./report.cjs');

/** Imports from the Vitest that is running. @param {string} name */
function importOwn(name) {
  return import(/* @vite-ignore */ pathToFileURL(createRequire(realpathSync(process.argv[1])).resolve(name)).href);
}

/**
 * Naming a reporter on the command line drops those of the configuration, so they are made here.
 * @param {any} vitest
 */
async function configuredReporters(vitest) {
  const { configFile, root, mode, test } = (vitest.vite ?? vitest.server).config;
  const node = await importOwn('vitest/node');
  let listed = test?.reporters;
  // Since Vitest 5 nothing keeps the configuration as it was before the command line.
  if (test?.reporter && listed === vitest.config.reporters) {
    listed = configFile && (await node.resolveConfig({ config: configFile, root, mode })).test.reporters;
  }
  const entries = [listed || []].flat();
  if (!entries.length) entries.push('default', ...(process.env.GITHUB_ACTIONS === 'true' ? ['github-actions'] : []));
  const builtIn = node.ReportersMap ?? (await importOwn('vitest/reporters')).ReportersMap;
  const load = (/** @type {string} */ name) => (vitest.import ? vitest.import(name) : vitest.runner.executeId(name));
  const make = async (/** @type {any} */ entry) => {
    const [name, options = {}] = [entry].flat();
    if (typeof name !== 'string') return name;
    const module = name === 'html' ? '@vitest/ui/reporter' : name.startsWith('.') ? resolve(root, name) : name;
    return new (builtIn[name] ?? (await load(module)).default)(options);
  };
  return Promise.all(entries.map(make));
}

/** @param {any} project */
function narrow(project) {
  const glob = project.globTestFiles.bind(project);
  project.globTestFiles = async (/** @type {unknown[]} */ ...args) => {
    const found = await glob(...args);
    if (Array.isArray(found)) return found.filter(isWanted);
    return { testFiles: found.testFiles.filter(isWanted), typecheckTestFiles: found.typecheckTestFiles.filter(isWanted) };
  };
}

/**
 * The files to tie to every test. What one project of several loads is among them only if no configuration spells
 * its name, since reading ties the rest to that project alone.
 * @param {any} vitest
 */
function loads(vitest) {
  /** @type {(project: any) => string[]} */
  const setups = ({ config }) => [config.setupFiles, config.globalSetup].flat().filter(Boolean);
  /** @type {(project: any) => string[]} */
  const configs = (project) => (project.vite ?? project.server).config.configFileDependencies ?? [];
  /** @type {any[]} */
  const projects = vitest.projects;
  const shared = [vitest, ...(projects.length === 1 ? projects : [])].flatMap((one) => [...setups(one), ...configs(one)]);
  const texts = [...new Set([vitest, ...projects].flatMap(configs))].map((file) => readFileSync(file, 'utf8'));
  const isSpelled = (/** @type {string} */ file) => texts.some((text) => text.includes(parse(file).name));
  return [...shared, ...projects.flatMap(setups).filter((file) => !isSpelled(file))];
}

/** @param {any} error */
function describe(error) {
  return [error?.stack || error?.message || String(error), error?.diff].filter(Boolean).join('\n');
}

export default class Reporter {
  /** @type {any} */
  vitest;
  hasReported = false;

  /** @param {any} vitest */
  async onInit(vitest) {
    this.vitest = vitest;
    if (settings.lists) return;
    if (settings.skip.length) {
      vitest.projects.forEach(narrow);
      vitest.config.passWithNoTests = true;
    }
    for (const coverage of [vitest.config.coverage, vitest.coverageProvider?.options]) {
      if (settings.skip.length) delete coverage?.thresholds;
      // Otherwise a quarantined failure would leave them unchecked.
      else if (coverage?.thresholds) coverage.reportOnFailure = true;
    }
    const others = settings.namesReporters ? [] : await configuredReporters(vitest);
    vitest.reporters.unshift(...others);
    await Promise.all(others.map((reporter) => reporter.onInit?.(vitest)));
  }

  /** Vitest 3 and later. @param {any[]} specifications */
  onTestRunStart(specifications) {
    this.onPathsCollected(specifications.map((specification) => specification.moduleId));
  }

  /** @param {string[]} collected */
  onPathsCollected(collected) {
    if (!settings.lists) return;
    emit({ collected, loads: loads(this.vitest) });
    process.exit(0);
  }

  /** Vitest 3 and later. */
  onTestRunEnd() {
    this.onFinished();
  }

  onFinished() {
    if (this.hasReported || settings.lists) return;
    this.hasReported = true;
    const { state, config } = this.vitest;
    const hasBailed = config.bail > 0 && state.getCountOfFailedTests() >= config.bail;
    /**
     * @param {any} task
     * @param {string} file
     * @param {string[]} names
     */
    const report = (task, file, names) => {
      const { state: ending, errors = [], duration } = task.result ?? {};
      const status = { pass: 'passed', fail: 'failed' }[/** @type {string} */ (ending)] ?? (hasBailed ? 'missing' : 'skipped');
      const cause = status === 'failed' ? errors.map(describe).join('\n') : '';
      // A suite adds nothing to the results of its tests, unless it failed by itself or is a file with none.
      const counts = !task.tasks || cause || (!task.tasks.length && !names.length);
      if (counts) emit({ file, names, status, duration, cause });
      for (const inner of task.tasks ?? []) report(inner, file, [...names, inner.name]);
    };
    for (const file of state.getFiles()) report(file, file.filepath, []);
    for (const error of state.getUnhandledErrors()) emit({ error: String(error?.message ?? error).split('\n')[0] });
  }
}
