// The frame around the pages, and which page an address shows.

import { render } from "./vendor/preact.js";
import { session } from "./api.js";
import { Empty, html, useEffect, useRef, useState } from "./ui.js";
import { Dataset, Datasets } from "./pages/datasets.js";
import { Job, Jobs } from "./pages/jobs.js";
import { Keys } from "./pages/keys.js";
import { Model, Models } from "./pages/models.js";
import { SignIn } from "./pages/sign-in.js";

/** For each section: its title, its list, and the page of one entry. */
const SECTIONS = {
  models: ["Models", Models, Model],
  datasets: ["Data", Datasets, Dataset],
  jobs: ["Jobs", Jobs, Job],
  keys: ["Keys", Keys],
};

function Console() {
  const [, redraw] = useState();
  const main = useRef();
  useEffect(() => {
    for (const name of ["hashchange", "session"]) addEventListener(name, redraw);
    redraw({});
  }, []);
  const [named, id, ...rest] = location.hash.slice(2).split("/").map(encodeURIComponent);
  const section = named || "models";
  const [title, List, Entry] = Object.hasOwn(SECTIONS, section) ? SECTIONS[section] : [];
  useEffect(() => {
    document.title = title ? `${title} · fitserve` : "fitserve";
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [section, id]);

  if (!session.key || section === "sign-in") return html`<${SignIn} code=${section === "sign-in" && id} />`;
  const Page = id ? Entry : List;
  return html`
    <header class="top">
      <a class="brand" href="#/"><img src="console/icon.svg" width="24" height="24" alt="" />fitserve</a>
      <nav aria-label="Sections">
        ${Object.entries(SECTIONS).map(([name, [text]]) => html`<a href="#/${name}" aria-current=${name === section ? "page" : null}>${text}</a>`)}
        <a href="docs" target="_blank">API</a>
      </nav>
      <button onClick=${() => (session.key = null)}>Sign out</button>
    </header>
    <main ref=${main} tabindex="-1">
      ${Page ? html`<${Page} key=${id} id=${id} rest=${rest} />` : html`<${Empty} title="There is no such page" />`}
    </main>`;
}

render(html`<${Console} />`, document.body);
