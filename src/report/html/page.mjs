// Draws the run and the estimate. Every string from them goes in as a text node, never as markup.

/**
 * @typedef {{name: string, adapter: string, tag: string, note: string, output?: string | null, group?: string}} Entry
 * @typedef {{name: string, kind: string, start_us: number, duration_us: number, failed?: boolean}} Step
 * @typedef {{label: string, steps: Step[]}} Row
 * @typedef {{summary: string, share: number, bars: {label: string, share: number}[], causes: Entry[]}} Estimate
 * @typedef {{outcome: string, summary: string, change: string, startedAt: number, notes: string[], problems: Entry[],
 *   timeline: Row[], results: Entry[], reasons: Entry[], skipped: Entry[]}} Run
 */

/** Only this many entries are drawn at a time, so that a huge run opens at once. */
const PAGE = 200;
const OPEN_FAILURES = 3;
const TICKS = 5;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {string} id */
function text(id) {
  return document.getElementById(id)?.textContent ?? '';
}

/** @param {number} microseconds */
function duration(microseconds) {
  return microseconds < 1e6 ? `${Math.round(microseconds / 1e3)} ms` : `${(microseconds / 1e6).toFixed(1)} s`;
}

/** @param {Run} run */
function header(run) {
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches && 'dark')) === 'dark';
  const onclick = () => (root.dataset.theme = isDark() ? 'light' : 'dark');
  const started = run.startedAt ? ` Started ${new Date(run.startedAt).toLocaleString()}.` : '';
  return element(
    'header',
    { className: run.outcome },
    element('button', { id: 'theme', onclick }, 'Light / dark'),
    element('h1', {}, element('strong', {}, run.outcome), ` ${run.summary}`),
    element('p', {}, run.change + started),
    ...run.notes.map((note) => element('p', { className: 'warning' }, note)),
  );
}

/** @param {Row[]} rows */
function timeline(rows) {
  const end = rows.flatMap((row) => row.steps).reduce((latest, step) => Math.max(latest, step.start_us + step.duration_us), 1);
  /** @param {Step} step */
  const bar = (step) => {
    const label = `${step.name}, ${duration(step.duration_us)}`;
    const className = `bar ${step.kind} ${step.failed ? 'failed' : ''}`;
    const node = element('span', { className, title: label }, step.duration_us / end > 0.06 ? label : '');
    node.style.left = `${(100 * step.start_us) / end}%`;
    node.style.width = `${(100 * step.duration_us) / end}%`;
    return node;
  };
  const ticks = Array.from({ length: TICKS + 1 }, (_, tick) => element('span', {}, duration((end * tick) / TICKS)));
  const lanes = rows.flatMap((row, index) => [
    element('span', {}, rows[index - 1]?.label === row.label ? '' : row.label),
    element('div', { className: 'lane' }, ...row.steps.map(bar)),
  ]);
  return element('div', { id: 'timeline' }, ...lanes, element('span', {}), element('div', { className: 'axis' }, ...ticks));
}

/**
 * @param {Entry} entry
 * @param {boolean} open
 */
function line(entry, open) {
  const cells = [
    element('span', { className: `tag ${entry.tag}` }, entry.tag.replace('_', ' ')),
    element('span', { className: 'name' }, entry.name),
    element('span', { className: 'note' }, entry.note),
  ];
  if (!entry.output) return element('div', { className: 'entry' }, ...cells);
  return element('details', { open }, element('summary', { className: 'entry' }, ...cells), element('pre', {}, entry.output));
}

/**
 * @param {string} id
 * @param {string} label
 * @param {string[]} values
 */
function choice(id, label, values) {
  const options = [...new Set(values)].sort().map((value) => element('option', { value }, value));
  return element('select', { id, ariaLabel: label }, element('option', { value: '' }, label), ...options);
}

/** @param {Entry[]} entries */
function browser(entries) {
  const search = element('input', { id: 'search', type: 'search', placeholder: 'Search names and output', ariaLabel: 'Search' });
  const tag = choice('tag', 'Any kind', entries.map((entry) => entry.tag));
  const adapter = choice('adapter', 'Any language', entries.map((entry) => entry.adapter));
  const list = element('div', { id: 'list' });
  const count = element('span', { id: 'count' });
  const more = element('button', { id: 'more' }, 'Show more');
  const texts = entries.map((entry) => `${entry.name} ${entry.note} ${entry.output ?? ''}`.toLowerCase());
  let matches = entries;
  let shown = 0;
  const showMore = () => {
    for (const entry of matches.slice(shown, shown + PAGE)) {
      if (entry.group && entry.group !== matches[shown - 1]?.group) list.append(element('h3', {}, entry.group));
      list.append(line(entry, shown < OPEN_FAILURES));
      shown += 1;
    }
    count.textContent = `${shown} of ${matches.length}`;
    more.hidden = shown === matches.length;
  };
  const oninput = () => {
    const words = search.value.toLowerCase().split(' ');
    matches = entries.filter(
      (entry, index) =>
        ['', entry.tag].includes(tag.value) &&
        ['', entry.adapter].includes(adapter.value) &&
        words.every((word) => texts[index].includes(word)),
    );
    shown = 0;
    list.replaceChildren();
    showMore();
  };
  more.onclick = showMore;
  showMore();
  return [element('div', { className: 'filters', oninput }, search, tag, adapter, count), list, more];
}

/** @param {Run} run */
function tabs(run) {
  const panel = element('div', { role: 'tabpanel' });
  const views = [
    { id: 'results', label: `Results (${run.results.length})`, entries: run.results },
    { id: 'reasons', label: 'Why they ran', entries: run.reasons },
    { id: 'skipped', label: `Not run (${run.skipped.length})`, entries: run.skipped },
  ];
  const buttons = views.map(({ id, label, entries }) => {
    const onclick = () => {
      for (const button of buttons) button.ariaSelected = String(button.id === id);
      panel.replaceChildren(...browser(entries));
    };
    return element('button', { id, role: 'tab', onclick }, label);
  });
  buttons[0].click();
  return element('section', {}, element('nav', { role: 'tablist' }, ...buttons), panel);
}

/** @param {Estimate} estimate */
function chart({ summary, share, bars, causes }) {
  const columns = bars.map((bar) => {
    const filled = element('span', { className: bar.share > 0.5 ? 'wide' : '' });
    filled.style.height = `${100 * bar.share}%`;
    return element('div', { title: bar.label, role: 'img', ariaLabel: bar.label }, filled);
  });
  const mean = element('span', { className: 'mean' }, `mean ${Math.round(100 * share)}%`);
  mean.style.bottom = `${100 * share}%`;
  return element(
    'section',
    {},
    element('h2', {}, 'The share of the tests that each commit would have run'),
    element('p', {}, summary),
    element('div', { id: 'chart' }, ...columns, mean),
    element('p', { className: 'axis' }, element('span', {}, 'oldest'), element('span', {}, 'newest')),
    ...(causes.length > 0 ? [element('h2', {}, 'Causes of wide selections')] : []),
    ...causes.map((cause) => line(cause, false)),
  );
}

/** @type {[Run | null, Estimate | null]} */
const [shownRun, shownEstimate] = [JSON.parse(text('run')), JSON.parse(text('estimate'))];
const main = document.querySelector('main');
if (shownRun) {
  main?.append(header(shownRun));
  if (shownRun.problems.length > 0) {
    const problems = shownRun.problems.map((problem, index) => line(problem, index < OPEN_FAILURES));
    main?.append(element('section', { id: 'problems' }, element('h2', {}, 'Problems'), ...problems));
  }
  if (shownRun.timeline.length > 0) main?.append(element('section', {}, element('h2', {}, 'Timeline'), timeline(shownRun.timeline)));
  main?.append(tabs(shownRun));
}
if (shownEstimate) main?.append(chart(shownEstimate));
