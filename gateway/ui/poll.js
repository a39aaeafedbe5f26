// Asking again and again, but only while someone could be looking.

/**
 * Runs `task`, and again a period after each run ends, while the tab is shown and `isWanted`.
 * @param {number} periodMs
 * @param {() => boolean} isWanted
 * @param {() => Promise<void>} task
 * @returns {() => void} Runs it now, or as soon as the run under way ends
 */
export function poll(periodMs, isWanted, task) {
  let timer = 0;
  let isRunning = false;
  let isOwed = false;

  async function run() {
    clearTimeout(timer);
    isOwed = isRunning;
    if (isRunning || document.hidden || !isWanted()) return;
    isRunning = true;
    try {
      await task();
    } finally {
      isRunning = false;
      timer = setTimeout(run, isOwed ? 0 : periodMs);
    }
  }

  document.addEventListener("visibilitychange", run);
  return run;
}
