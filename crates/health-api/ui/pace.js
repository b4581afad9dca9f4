// Keeps a burst of news from becoming a burst of requests.

/**
 * Wraps `work` so that it never overlaps itself, and calls made meanwhile cause one more run.
 * A call's promise settles after a run that began after the call.
 * @param {() => Promise<void>} work
 * @param {number} restMs The least time from the end of one run to the start of the next.
 */
export function coalesced(work, restMs = 0) {
  /** @type {Promise<unknown>} */
  let rested = Promise.resolve();
  /** @type {Promise<void> | undefined} */
  let next;
  const rest = () => restMs && new Promise((resume) => setTimeout(resume, restMs));
  return () => {
    if (next) return next;
    next = rested.then(() => {
      next = undefined;
      return work();
    });
    rested = next.then(rest, rest);
    return next;
  };
}
