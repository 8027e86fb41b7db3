// Has Turborepo or Nx run what the tests of some packages depend on, such as builds, but not the tests themselves.
// The first argument is a request in JSON, and the others are the command that starts the task runner.

const { spawnSync } = require('node:child_process');
const { readFileSync } = require('node:fs');

/** @typedef {{ id: string, name: string, project: string, folder: string, needs: string[] }} Task */

const [request, program, ...launch] = process.argv.slice(2);
/** @type {{ tool: 'turbo' | 'nx', targets: string[], folders: string[] }} */
const { tool, targets, folders } = JSON.parse(readFileSync(request, 'utf8'));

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
  return JSON.parse(output.slice(output.search(/^\{/m), output.lastIndexOf('}') + 1));
}

/** @returns {Task[]} */
function taskGraph() {
  if (tool === 'turbo') {
    return ask(['run', ...targets, '--dry=json']).tasks.map((/** @type {any} */ task) => ({
      id: task.taskId,
      name: task.task,
      project: task.package,
      folder: task.directory,
      needs: task.dependencies,
    }));
  }
  const graph = ask(['run-many', `--targets=${targets}`, '--graph=stdout']).tasks;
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
const reached = new Set([...tasks.values()].filter((task) => isTest(task) && folders.includes(task.folder)));
// The task runner itself sees to what these need in turn.
/** @type {Set<Task>} */
const needed = new Set();
for (const test of reached) {
  for (const task of test.needs.flatMap((id) => tasks.get(id) ?? [])) (isTest(task) ? reached : needed).add(task);
}

for (const name of new Set([...needed].map((task) => task.name))) {
  const named = [...needed].filter((task) => task.name === name);
  const ofNx = ['run-many', `--targets=${name}`, `--projects=${named.map((task) => task.project)}`];
  start(tool === 'turbo' ? ['run', ...named.map((task) => task.id)] : ofNx, 'inherit');
}
