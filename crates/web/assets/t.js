// Tally's page-view tracker.
(() => {
  const { src, dataset: data } = /** @type {any} */ (document.currentScript);
  let last;
  const key = () => {
    try {
      if (data.store !== "none")
        return localStorage.tally ||= "b" + crypto.getRandomValues(new Uint32Array(3)).join("-");
    } catch {}
  };
  const send = () => {
    const path = location.pathname + location.search;
    if (path !== last && !document.prerendering)
      fetch(new URL("collect", src), {
        method: "POST", keepalive: true, credentials: "omit", referrerPolicy: "no-referrer",
        body: JSON.stringify({ site: data.site, path: last = path, visitor: data.user || key() })
      }).catch(() => {});
  };
  for (const name of ["pushState", "replaceState"]) {
    const original = history[name];
    history[name] = (...args) => { original.apply(history, args); send(); };
  }
  addEventListener("popstate", send);
  document.addEventListener("prerenderingchange", send);
  send();
})();
