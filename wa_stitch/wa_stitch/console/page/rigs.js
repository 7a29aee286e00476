// The rig in use and the earlier ones: their reports, names and files.
import { act, attempt, call } from "./requests.js";
import { button, find, keyed, make, note, render } from "./dom.js";
import { onRevision } from "./state.js";

const report = find("#report");
// Pressing a button ends the typing of a name, which must be saved first.
let renaming = Promise.resolve();

async function openReport(rig) {
  find("iframe", report).srcdoc = await call("report", { rig });
  // With an entry of its own in the history, Back closes it.
  history.pushState("report", "");
  report.showModal();
}

async function download({ id, name }) {
  const href = URL.createObjectURL(new Blob([await call("download_rig", { rig: id })]));
  make("a", { href, download: `${name || "rig"}.yaml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function upload(file) {
  if (file.size > 1 << 20) throw new Error(`${file.name} is over the limit of 1 MiB. Check that it is a rig file.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  await call("upload_rig", { name: file.name, data: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) });
}

function comparison(changes) {
  const cells = (tag, texts) => make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
  const rows = changes.map(({ name, turn_deg, shift_m, fov_deg }) =>
    cells("td", [name, `${turn_deg.toFixed(2)}°`, `${(100 * shift_m).toFixed(1)} cm`, fov_deg.map((own) => `${own.toFixed(1)}°`).join(" → ")]),
  );
  const caption = make("caption", {}, "From this rig to the one in use");
  return make("table", {}, caption, cells("th", ["Camera", "Turned", "Moved", "Field of view"]), ...rows);
}

function row(rig, _, [first]) {
  const { id, name, made_s, summary, warnings = [], views = [], is_in_use, is_on_disk, is_damaged, has_report } = rig;
  const isStored = id !== "running";
  const standing = is_in_use ? (is_on_disk ? "in use" : "in use, but not after a restart") : is_on_disk ? "the file for the next start" : "";
  const title = [name, made_s && new Date(1000 * made_s).toLocaleString(), standing].filter(Boolean).join(" · ");
  const compared = make("div");
  const key = (verb) => `${made_s} ${verb}`;
  const naming = keyed(key("name"), make("input", { value: name, placeholder: "Name", ariaLabel: "Name", maxLength: 80, size: 12 }));
  naming.onchange = () => (renaming = act("name_rig", { rig: id, name: naming.value }).then(() => delete naming.dataset.typed));
  naming.onblur = () => naming.value === name && delete naming.dataset.typed;
  const action = (text, job) => button(text, key(text), () => renaming.then(() => attempt(job)));
  const compare = async () => compared.replaceChildren(comparison(await call("compare_rigs", { first: id, second: first.id })));
  const controls = [
    isStored && !is_damaged && naming,
    has_report && action("Report", () => openReport(id)),
    action("Download", () => download(rig)),
    !is_in_use && !is_damaged && first.is_in_use && action("Compare", compare),
    !is_in_use && !is_damaged && action("Use this rig", () => call("use_rig", { rig: id })),
  ];
  return make(
    "article",
    { className: is_damaged ? "error" : warnings.length ? "warn" : is_in_use ? "ok" : "" },
    make("b", {}, title),
    make("p", { className: "why" }, summary, views.length > 1 ? ` Views: ${views.join(", ")}.` : ""),
    ...warnings.map((message) => note({ name: "Weak:", level: "warn", message })),
    make("div", { className: "row" }, ...controls.filter(Boolean)),
    compared,
  );
}

onRevision(
  find("[data-page=rigs]"),
  () => ["rigs"],
  (rigs, _, error) =>
    render(find("#rigs"), rigs ?? error.message, () =>
      rigs?.length ? rigs.map(row) : [make("p", {}, rigs ? "There is no rig yet." : error.message)],
    ),
);
find("#upload").onchange = async ({ target }) => {
  if (target.files.length) await attempt(() => upload(target.files[0]));
  target.value = "";
};
addEventListener("popstate", () => report.close());
report.onclose = () => history.state === "report" && history.back();
