// Opening the files that the user drops on the window or chooses in a dialog.

import { LatestTask, uploadFile } from "./api.js";
import { Banner } from "./banner.js";
import { isPicking, pickForComparison } from "./compare-picker.js";
import { createButton } from "./dom.js";
import { getComparisonRoute, getModelRoute } from "./routes.js";
import { archiveStatus } from "./status.js";

const banner = new Banner();
const task = new LatestTask();

export function attachUploadListeners() {
  const input = document.getElementById("file-input");
  const dropTarget = document.getElementById("drop-target");
  document.getElementById("open-file").onclick = () => {
    input.accept = archiveStatus.value?.extensions.map((extension) => `.${extension}`).join() ?? "";
    input.click();
  };
  input.onchange = () => {
    openFiles([...input.files]);
    input.value = "";
  };
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    dropTarget.hidden = false;
  });
  dropTarget.ondragleave = () => (dropTarget.hidden = true);
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    dropTarget.hidden = true;
    openFiles([...event.dataTransfer.files]);
  });
}

function openFiles(files) {
  if (files.length === 0) return;
  banner.show(`Reading ${files.map((file) => file.name).join(" and ")}…`);
  task.run(
    async (signal) => {
      checkFiles(files);
      const sources = await Promise.all(files.map((file) => uploadFile(file, signal)));
      banner.hide();
      if (sources.length === 2) location.hash = getComparisonRoute(...sources);
      else if (isPicking()) pickForComparison(sources[0]);
      else location.hash = getModelRoute(sources[0]);
    },
    (error) =>
      banner.showError(
        error,
        createButton("Dismiss", () => banner.hide()),
      ),
  );
}

/** The server refuses a large file too, but a browser hides an answer to an unfinished upload. */
function checkFiles(files) {
  if (files.length > 2) {
    throw new Error(
      `${files.length} files were dropped. Drop one to search with it, or two to compare them.`,
    );
  }
  const limit = archiveStatus.value?.max_upload_bytes;
  const largeFile = files.find((file) => file.size > limit);
  if (largeFile) {
    const advice = "`shapedb search` reads larger files";
    throw new Error(`${largeFile.name}: the upload limit is ${limit / 2 ** 20} MiB; ${advice}`);
  }
}
