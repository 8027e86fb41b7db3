// A reporter for node:test that writes one JSON line for each result, as it happens.

/** @param {AsyncIterable<import('node:test/reporters').TestEvent>} events */
export default async function* report(events) {
  /** @type {string[]} */
  const trail = [];
  for await (const event of events) {
    if (event.type === 'test:start') {
      trail.splice(event.data.nesting, trail.length, event.data.name);
    } else if (event.type === 'test:pass' || event.type === 'test:fail') {
      const { name, nesting, file, skip, todo, details } = event.data;
      /** @type {(Error & { failureType?: string }) | undefined} */
      const error = event.type === 'test:fail' ? event.data.details.error : undefined;
      // A suite adds nothing to the results of its tests, unless it failed by itself.
      if (error ? error.failureType === 'subtestsFailed' : details.type === 'suite' && !skip) continue;
      const status = skip || todo ? 'skipped' : error ? 'failed' : 'passed';
      const cause = error?.cause instanceof Error ? error.cause.stack : error?.message;
      yield `${JSON.stringify({ file, names: [...trail.slice(0, nesting), name], status, duration: details.duration_ms, cause })}\n`;
    }
  }
}
