// Served as `agent-health.js`. It loads the element from a plain script tag or as a module.
//
// A host that serves its own copy names the daemon in `data-daemon`. That copy shows each dot as
// lost for as long as the daemon is down, and loads the element once it is up.

(async () => {
  const RETRY_MS = 3_000;
  const script =
    document.currentScript instanceof HTMLScriptElement ? document.currentScript : null;
  const daemon = script?.dataset.daemon;
  const base = daemon ? new URL(daemon.replace(/\/?$/, "/"), location.href) : script?.src;

  const showAsLost = () => {
    for (const dot of document.querySelectorAll("agent-health-dot:not([status=lost])")) {
      dot.setAttribute("status", "lost");
      // Once the element has loaded, its children are not shown.
      if (!dot.textContent?.trim()) dot.textContent = "○ Disconnected";
      dot.dispatchEvent(new CustomEvent("health-change", { detail: "lost", bubbles: true }));
    }
  };

  // A browser remembers an import that failed, so none is tried before the daemon answers.
  while (daemon && base) {
    const signal = AbortSignal.timeout(RETRY_MS);
    const reply = await fetch(new URL("livez", base), { signal }).catch(() => undefined);
    if (reply?.ok) break;
    showAsLost();
    document.addEventListener("DOMContentLoaded", showAsLost, { once: true });
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
  await import(base ? new URL("ui/element.js", base).href : "./ui/element.js").catch((error) => {
    console.error(`agent-health did not load. Is ${location.origin} in allowed_origins?`, error);
    showAsLost();
  });
})();
