// Has Turborepo or Nx run what the tests of some packages depend on, such as builds, but not the tests themselves.
// The first argument is a request in JSON, and the others are the test script's own command.

const { spawnSync } = require('node:child_process');
const { readFileSync } = require('node:fs');
const { basename } = require('node:path');

/** @typedef {{ id: string, name: string, project: string, folder: string, needs: string[] }} Task */

const [request, program, ...words] = process.argv.slice(2);
/** @type {{ tool: 'turbo' | 'nx', targets: string[], folders: string[] }} */
const { tool, targets, folders } = JSON.parse(readFileSync(request, 'utf8'));
const end = words.findIndex((word) => basename(word).split('@')[0] === tool) + 1;
const [launch, own] = [words.slice(0, end), words.slice(end)];
/** These flags change what a task does, where the others choose tasks or shape the output. */
const SETTINGS = tool === 'turbo' ? ['--cwd', '--env-mode', '--root-turbo-json'] : ['-c', '--configuration'];
const settings = own.filter((word, at) => SETTINGS.includes(word.split('=')[0]) || SETTINGS.includes(own[at - 1]));

/** @param {string[]} args @param {'pipe' | 'inherit'} stdout */
function start(args, stdout) {
  const done = spawnSync(program, [...launch, ...args], { stdio: ['ignore', stdout, 'inherit'], maxBuffer: Infinity });
  const output = String(done.stdout ?? '');
  if (done.status !== 0) {
    console.error(`${output}${tool} ${args.join(' ')} failed. ${done.error?.message ?? ''}`);
    process.exit(done.status ?? 1);
  }
  return output;
}

/** A package manager may print lines of its own around the JSON. @param {string[]} args */
function ask(args) {
  const output = start(args, 'pipe');
  try {
    return JSON.parse(output.slice(output.search(/^\{/m), output.lastIndexOf('}') + 1));
  } catch {
    console.error(`${output}${tool} ${args.join(' ')} printed no task graph.`);
    process.exit(1);
  }
}

/** @returns {Task[]} */
function taskGraph() {
  // tamiz has its own view of what is affected, so the graph must have every package.
  const args = own.filter((word) => word !== '--affected').map((word) => (word === 'affected' ? 'run-many' : word));
  if (tool === 'turbo') {
    return ask([...args, '--dry=json']).tasks.map((/** @type {any} */ task) => ({
      id: task.taskId,
      name: task.task,
      project: task.package,
      folder: task.directory,
      needs: task.dependencies,
    }));
  }
  // The graph that Nx prints takes no notice of this flag.
  if (own.some((word) => /^--exclude-?task-?dependencies(=true)?$/i.test(word))) return [];
  const graph = ask([...args, '--graph=stdout']).tasks;
  return Object.values(graph.tasks).map((task) => ({
    id: task.id,
    name: task.target.target,
    project: task.target.project,
    folder: task.projectRoot,
    needs: graph.dependencies[task.id],
  }));
}

const tasks = new Map(taskGraph().map((task) => [task.id, task]));
const isTest = (/** @type {Task} */ task) => targets.includes(task.name);
const tests = new Set([...tasks.values()].filter((task) => isTest(task) && folders.includes(task.folder)));
/** @type {Set<Task>} What the tests need directly. The task runner itself sees to what these need in turn. */
const needed = new Set();
// A test that another depends on joins the set, and so the loop comes to its needs too.
for (const test of tests) {
  for (const task of test.needs.flatMap((id) => tasks.get(id) ?? [])) (isTest(task) ? tests : needed).add(task);
}

if (tool === 'nx') {
  for (const name of new Set([...needed].map((task) => task.name))) {
    const projects = [...needed].filter((task) => task.name === name).map((task) => task.project);
    start(['run-many', `--targets=${name}`, `--projects=${projects}`, ...settings], 'inherit');
  }
} else if (needed.size > 0) {
  start(['run', ...[...needed].map((task) => task.id), ...settings], 'inherit');
}
