// The entry point: shows the page that the URL names, and the archive's status.

import { Banner } from "./banner.js";
import { BrowsePage } from "./browse-page.js";
import { ComparePage } from "./compare-page.js";
import { markCurrent } from "./dom.js";
import { formatCount, getFileName } from "./format.js";
import { CLUSTERS, DUPLICATES, GroupsPage } from "./groups-page.js";
import { ModelPage } from "./model-page.js";
import { readRoute } from "./routes.js";
import { archiveStatus } from "./status.js";
import { attachUploadListeners } from "./uploads.js";

const DEFAULT_PAGE = "models";
const PAGE_FACTORIES = new Map([
  [DEFAULT_PAGE, () => new BrowsePage()],
  ["model", () => new ModelPage()],
  ["compare", () => new ComparePage()],
  ["duplicates", () => new GroupsPage(DUPLICATES)],
  ["clusters", () => new GroupsPage(CLUSTERS)],
]);

/** A page is created on its first visit, and then keeps its contents and its scroll position. */
const pages = new Map();
const statusBanner = new Banner();

function showRoute() {
  const route = readRoute();
  const name = PAGE_FACTORIES.has(route.page) ? route.page : DEFAULT_PAGE;
  if (!pages.has(name)) {
    pages.set(name, PAGE_FACTORIES.get(name)());
    document.getElementById("pages").append(pages.get(name).element);
  }
  for (const [pageName, page] of pages) page.element.hidden = pageName !== name;
  const links = [...document.querySelectorAll("nav a")];
  markCurrent(
    links,
    links.find((link) => link.hash === `#${name}`),
  );
  pages.get(name).show?.(route.state);
}

function showStatus() {
  if (archiveStatus.error) {
    statusBanner.showError(archiveStatus.error);
    return;
  }
  statusBanner.hide();
  const { path, model_count } = archiveStatus.value;
  const archiveName = getFileName({ name: path });
  const summary = document.getElementById("archive-summary");
  summary.textContent = `${archiveName} · ${formatCount(model_count, "model")}`;
  summary.title = path;
  document.title = `${archiveName} – shapedb`;
}

archiveStatus.addEventListener("change", showStatus);
await archiveStatus.startPolling();
attachUploadListeners();
addEventListener("hashchange", showRoute);
showRoute();
