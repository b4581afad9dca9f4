// Served as `agent-health.js`. It loads the element from a plain script tag or as a module.

import(
  document.currentScript instanceof HTMLScriptElement
    ? new URL("ui/element.js", document.currentScript.src).href
    : "./ui/element.js"
).catch((error) => {
  console.error(`agent-health did not load. Is ${location.origin} in allowed_origins?`, error);
});
